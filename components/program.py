"""The edges of a Pulumi program that makes a cluster: its config in, its outputs out."""

import sys
from pathlib import Path
from types import TracebackType

import pulumi
from pulumi.runtime import config

from .cluster import GpuCluster
from .config.load import InvalidStack, load_program_config
from .config.stack import Stack


def stack_from_config() -> Stack:
    """The checked settings of the selected stack. Bad ones end the program, before any SSH."""
    values = {**config.get_config_env(), **config.CONFIG.get()}
    secret_keys = [key for key in values if config.is_config_secret(key)]
    name = f"Pulumi.{pulumi.get_stack()}.yaml"
    file = next((path for path in (Path("stacks", name), Path(name)) if path.is_file()), None)
    try:
        loaded = load_program_config(values, secret_keys, pulumi.get_project(), file)
    except InvalidStack as invalid:
        raise pulumi.RunError(str(invalid)) from None
    for warning in loaded.warnings:
        pulumi.log.warn(warning)
    return loaded.stack


def export(cluster: GpuCluster) -> None:
    for name, value in cluster.exports().items():
        pulumi.export(name, value)


def hide_interrupt_tracebacks() -> None:
    """After a failed command the engine interrupts the program, which would bury the real error."""
    show = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if issubclass(kind, KeyboardInterrupt):
            sys.unraisablehook = lambda _: None  # Abandoned coroutines complain at exit.
        else:
            show(kind, error, trace)

    sys.excepthook = hook
