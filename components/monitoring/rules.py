"""The alerts."""

from typing import Any

_CARD = "GPU {{ $labels.gpu }} of {{ $labels.node }}"
_DEVICE = "{{ $labels.node }} {{ $labels.device }} (serial {{ $labels.serial }}): {{ $labels.meaning }}."
_SEE_HEALTH = "Run gpucluster health {{ $labels.node }}."


def faults(verdict: str, signals: str = "") -> str:
    """From the hosts' watchers. DCGM keeps only a card's last XID, which can hide a fatal one."""
    matchers = ", ".join(filter(None, (f'verdict="{verdict}"', signals)))
    return f"max by (node, device, serial, meaning) (gpucluster_health_fault{{{matchers}}})"


def _hami_by_pool(metric: str) -> str:
    pools = "max by (node, pool) (gpucluster_node_info)"
    return f"sum by (pool) (max by (node, device_uuid) ({metric}) * on (node) group_left (pool) {pools})"


HAMI_FILL = (
    f"{_hami_by_pool('hami_gpu_memory_allocated_bytes')} / {_hami_by_pool('hami_gpu_memory_limit_bytes')}"
)
DEVICE_FILL = (
    "sum by (pool) (gpucluster_devices_requested) / (sum by (pool) (gpucluster_devices_offered) > 0)"
)
ZFS_FILL = "gpucluster_zfs_used_bytes / (gpucluster_zfs_used_bytes + gpucluster_zfs_available_bytes)"


def _alert(name: str, severity: str, lasting: str, expression: str, summary: str) -> dict[str, Any]:
    rule = {"alert": name, "expr": expression, "for": lasting}
    return rule | {"labels": {"severity": severity}, "annotations": {"summary": summary}}


_ALERTS = [
    *(
        _alert(name, "critical", "0m", faults("fatal", signals), f"{_DEVICE} {_SEE_HEALTH}")
        for name, signals in {
            "GpuXidError": 'signal=~"xid-.*"',
            "GpuUncorrectableEccError": 'signal="ecc"',
            "GpuRowRemapFailed": 'signal="remap-failed"',
            "GpuFault": 'signal!~"xid-.*|ecc|remap-failed"',
        }.items()
    ),
    _alert("GpuDegraded", "warning", "15m", faults("degraded"), f"{_DEVICE} {_SEE_HEALTH}"),
    _alert(
        "GpuNodeNeedsService",
        "critical",
        "0m",
        'max by (node) (gpucluster_health_stage{stage="needs service"}) == 1',
        f"{{{{ $labels.node }}}} stays out of service until someone releases it. {_SEE_HEALTH}",
    ),
    _alert(
        "GpuWatcherDown",
        "warning",
        "10m",
        "max by (node) (gpucluster_health_watching) == 0",
        "No GPU fault of {{ $labels.node }} would be noticed. See journalctl -u gpucluster-health.",
    ),
    _alert(
        "GpuManyCorrectedEccErrors",
        "warning",
        "0m",
        "max by (node, gpu) (increase(DCGM_FI_DEV_ECC_SBE_VOL_TOTAL[1h])) > 1000",
        f"{_CARD} corrected over 1000 memory errors in an hour.",
    ),
    _alert(
        "GpuMissing",
        "critical",
        "10m",
        "max by (node) (gpucluster_gpus_expected - gpucluster_gpus_present) > 0",
        "{{ $labels.node }} lacks {{ $value }} of its GPUs. Run gpucluster check.",
    ),
    _alert(
        "GpuNotOffered",
        "warning",
        "30m",
        "max by (node) (gpucluster_devices_promised - gpucluster_devices_offered) > 0",
        "{{ $labels.node }} offers fewer GPUs than it should. Run gpucluster verify.",
    ),
    _alert(
        "GpuPoolFull",
        "info",
        "1h",
        f"({DEVICE_FILL}) >= 0.95 or ({HAMI_FILL}) >= 0.95",
        "The GPUs of the pool {{ $labels.pool }} are nearly all taken.",
    ),
    _alert(
        "StoragePoolFull",
        "warning",
        "15m",
        f"max by (node) ({ZFS_FILL}) > 0.85",
        "The ZFS pool of {{ $labels.node }} is over 85% full.",
    ),
    _alert(
        "CertificatesExpiring",
        "warning",
        "1h",
        "max by (node) (gpucluster_certificate_expiry_timestamp_seconds) - time() < 30 * 86400",
        "A certificate of {{ $labels.node }} expires in 30 days. See journalctl -u gpucluster-certificates.",
    ),
    _alert(
        "EtcdSnapshotOld",
        "warning",
        "30m",
        "time() - max(gpucluster_snapshot_timestamp_seconds) > 2 * max(gpucluster_snapshot_interval_seconds)",
        "No control plane has saved a snapshot in time. See journalctl -u gpucluster-snapshots.",
    ),
    _alert(
        "BackupOld",
        "warning",
        "1h",
        "time() - (max(gpucluster_backup_timestamp_seconds) or 0 * max(gpucluster_node_info)) > 7 * 86400",
        "No backup has left the cluster for a week. Run gpucluster backup.",
    ),
    _alert(
        "ExporterSilent",
        "warning",
        "15m",
        'max by (job, node) (up{job=~"gpucluster-.*"}) == 0'
        " or time() - max by (job, node) (gpucluster_written_timestamp_seconds) > 600",
        "{{ $labels.job }} on {{ $labels.node }} gives no fresh figures, so its alerts cannot fire.",
    ),
]

RULES = {"groups": [{"name": "gpucluster", "rules": _ALERTS}]}
