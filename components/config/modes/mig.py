"""Cards cut into MIG slices, by the GPU Operator's MIG Manager."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import yaml

from ..hardware.cards import find_card
from ..hardware.mig_profiles import fits, mig_profiles
from ..model.gpu import Gpu
from ..model.inventory import Node
from ..model.overrides import override
from ..model.stack import Stack
from ..problems import KeyPath, Problem, listed, shown
from .mode import GPU, Mode

SLICE_PREFIX = "nvidia.com/mig-"


class Mig(Mode):
    name = "mig"
    keys = ("profile", "layout")
    needs_profile = True
    whole_cards = False
    why_no_burn_in = "neither runs on cards that are cut into MIG slices"
    operator = "required"

    def problems(self, place: KeyPath, gpu: Gpu) -> Iterator[Problem]:
        profiles = list(mig_profiles(gpu.device))
        if not profiles:
            yield Problem(
                (*place, "device"),
                f"no MIG profiles are known for {shown(gpu.device)}. "
                "Cards such as A30, A100 and H100 have MIG.",
                "Share this card with mode hami or time-slicing.",
            )
        elif gpu.layout:
            yield from _layout_fits_card(place, gpu, profiles)
        elif gpu.profile not in profiles:
            found = f"{shown(gpu.profile)} is not" if gpu.profile else 'mode "mig" needs'
            yield Problem(
                (*place, "profile"),
                f"{found} a MIG profile of {gpu.device}.",
                f"Set profile to {listed(profiles, 'or', most=len(profiles))}.",
            )

    def division(self, gpu: Gpu) -> str | None:
        return layout_name(gpu) if gpu.layout else gpu.profile

    def labels(self, gpu: Gpu) -> dict[str, str]:
        return {"nvidia.com/mig.config": layout_name(gpu)}

    def resource(self, stack: Stack, gpu: Gpu) -> str:
        """The largest slice."""
        if override(stack, "gpuOperator", "mig.strategy") == "single":
            return GPU
        return SLICE_PREFIX + next(iter(slices(gpu)))

    def smaller_resources(self, stack: Stack, gpu: Gpu) -> dict[str, Fraction]:
        (_, largest), *others = slices(gpu).items()
        return {SLICE_PREFIX + profile: Fraction(count, largest) for profile, count in others}

    def offer(self, stack: Stack, node: Node, gpu: Gpu) -> dict[str, int]:
        names = (self.resource(stack, gpu), *self.smaller_resources(stack, gpu))
        return {name: gpu.count * count for name, count in zip(names, slices(gpu).values(), strict=True)}

    def operator_values(self, gpus: Sequence[Gpu]) -> dict[str, Any]:
        """These layouts replace the operator's built-in list, so they include every pool's layout."""
        if not any(gpu.layout for gpu in gpus):
            return {}
        layouts: dict[str, Any] = {"all-disabled": [{"devices": "all", "mig-enabled": False}]}
        for gpu in gpus:
            entry = {
                "device-filter": [_as_filter(gpu)],
                "devices": "all",
                "mig-enabled": True,
                "mig-devices": slices(gpu),
            }
            if entry not in layouts.setdefault(layout_name(gpu), []):
                layouts[layout_name(gpu)].append(entry)
        data = {"config.yaml": yaml.safe_dump({"version": "v1", "mig-configs": layouts}, sort_keys=False)}
        return {"migManager": {"config": {"create": True, "name": "gpucluster-mig-layouts", "data": data}}}


def slices(gpu: Gpu) -> dict[str, int]:
    """How many of each profile one card is cut into, the largest first."""
    counts = gpu.layout or {gpu.profile or "": mig_profiles(gpu.device).get(gpu.profile or "", 0)}
    order = list(mig_profiles(gpu.device))
    return dict(sorted(counts.items(), key=lambda entry: -order.index(entry[0]) if entry[0] in order else 0))


def layout_name(gpu: Gpu) -> str:
    """The layout's name, for the node's label.

    The name is derived from the content, because the MIG Manager acts only when the label changes.
    """
    if not gpu.layout:
        return f"all-{gpu.profile}"
    return "-".join(f"{count}x{profile}" for profile, count in slices(gpu).items())


def _as_filter(gpu: Gpu) -> str:
    """A filter for the pool's card model, because the same profile can have other counts on other cards."""
    card = find_card(gpu.device)
    assert card, "the stack has been checked"
    vendor, device = card.id.upper().split(":")
    return f"0x{device}{vendor}"


def _layout_fits_card(place: KeyPath, gpu: Gpu, profiles: list[str]) -> Iterator[Problem]:
    if gpu.profile:
        yield Problem((*place, "profile"), "`layout` says how the cards are cut.", "Remove one of the two.")
    if unknown := [profile for profile in gpu.layout if profile not in profiles]:
        found = f"{shown(unknown[0])} is not a MIG profile of {gpu.device}."
        yield Problem((*place, "layout"), found, f"Use {listed(profiles, 'or', most=len(profiles))}.")
    elif not fits(gpu.device, gpu.layout):
        found = f"these slices do not fit into one {gpu.device}, which as a whole is {profiles[-1]}."
        yield Problem((*place, "layout"), found, "Take fewer or smaller ones.")
