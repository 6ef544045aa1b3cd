"""The sections of a node's spec that set up its GPUs for containers."""

from ..agent.contract import driver_repositories
from ..agent.contract.gpu_sections import (
    CheckpointingSection,
    CriuEntry,
    CudaCheckpointEntry,
    DriverSection,
    SuitableDrivers,
    ToolkitSection,
)
from ..agent.contract.host_spec import HostSpec
from ..agent.contract.sections import Repositories, Repository
from ..agent.contract.systems import RELEASES
from ..config import versions
from ..config.add_ons.toolkit import toolkit_version
from ..config.hardware.cards import Card, find_card
from ..config.model.driver import Driver, support_for
from ..config.model.inventory import Node
from ..config.model.overrides import override
from ..config.model.site import AptRepository
from ..config.model.stack import Stack
from ..config.modes import mode_on


def host_sections(stack: Stack, node: Node) -> HostSpec:
    gpu, driver = node.pool.gpu, node.pool.driver
    if not gpu or not (mode := mode_on(node)) or mode.for_vms:
        return {}
    card = find_card(gpu.device)
    if card is None:
        raise ValueError(f"pools.{node.pool_name}.gpu.device: {gpu.device} is not an NVIDIA card.")
    sections: HostSpec = {
        "nvidiaCards": {"device": card.id, "count": gpu.count},
        "nvidiaDriver": _driver(stack, driver, card),
        "nvidiaToolkit": _toolkit(stack, driver),
        "nvidiaRuntime": {"cards": "granted"},
    }
    # The operator's containers bring their own Fabric Manager, persistence and device links.
    if driver.install != "operator":
        sections["nvidiaFabric"] = {"install": driver.install}
        sections["nvidiaDevices"] = {"driver": driver.install}
    if driver.install == "apt":
        mirror = stack.site.apt.nvidia_driver
        repositories = _mirror(mirror) if mirror else driver_repositories.of_nvidia()
        sections["nvidiaDriver"]["repositories"] = sections["nvidiaFabric"]["repositories"] = repositories
    if node.pool.rdma:
        sections["rdma"] = {"lockedMemory": "infinity"}
    gshare = "gshare" in stack.platforms
    if gshare if node.pool.checkpointing is None else node.pool.checkpointing:
        sections["checkpointing"] = _checkpointing(stack, driver, gshare)
    return sections


def _driver(stack: Stack, driver: Driver, card: Card) -> DriverSection:
    section: DriverSection = {"install": driver.install, "card": _suitable_drivers(card)}
    if driver.branch:
        section["branch"] = driver.branch
    if driver.version:
        section["version"] = driver.version
    if driver.modules:
        section["modules"] = driver.modules
    if driver.package:
        section["package"] = driver.package
    if driver.install == "operator" and override(stack, "gpuOperator", "driver.repository"):
        section["ownImage"] = True
    return section


def _suitable_drivers(card: Card) -> SuitableDrivers:
    support = support_for(card)
    suitable: SuitableDrivers = {
        "device": card.id,
        "modules": list(support.modules),
        "branches": support.branches,
    }
    if support.first_branch:
        suitable["firstBranch"] = str(support.first_branch)
    if support.last_branch:
        suitable["lastBranch"] = str(support.last_branch)
    return suitable


def _toolkit(stack: Stack, driver: Driver) -> ToolkitSection:
    section: ToolkitSection = {"install": driver.toolkit, "driver": driver.install}
    if driver.toolkit == "apt":
        mirror = stack.site.apt.nvidia_toolkit
        ours = {"any": _repository(versions.NVIDIA_TOOLKIT_APT, versions.NVIDIA_TOOLKIT_KEY)}
        section |= {"version": toolkit_version(stack), "repositories": _mirror(mirror) if mirror else ours}
    return section


def _checkpointing(stack: Stack, driver: Driver, gshare: bool) -> CheckpointingSection:
    mirror = stack.site.apt.criu
    folders = {name: name.replace("debian-", "Debian_").replace("ubuntu-", "xUbuntu_") for name in RELEASES}
    ours = {name: _repository(f"{versions.CRIU_APT}{folder}/") for name, folder in folders.items()}
    criu: CriuEntry = {"version": versions.CRIU, "repositories": _mirror(mirror) if mirror else ours}
    tool: CudaCheckpointEntry = {
        "url": stack.site.cuda_checkpoint or versions.CUDA_CHECKPOINT_URL,
        "sha256": versions.CUDA_CHECKPOINT_SHA256,
    }
    if gshare:
        criu["labels"] = {"gshare.io/criu": "ready"}
        tool["labels"] = {"gshare.io/cuda-checkpoint": "ready"}
    return {"driver": driver.install, "criu": criu, "cudaCheckpoint": tool}


def _mirror(mirror: AptRepository) -> Repositories:
    return {"any": _repository(mirror.url, mirror.key_url)}


def _repository(url: str, key_url: str | None = None) -> Repository:
    return {"url": url, "keyUrl": key_url or f"{url.rstrip('/')}/Release.key"}
