"""The site's own settings for its hosts."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from ..problems import Invalid, shown
from .base import Section
from .field_marks import Mark
from .site import Fingerprint
from .types import AbsolutePath, DownloadUrl, Duration, Host, Line, Name, UserName, WholeNumberText, matching


def _without_nul(given: Any) -> Any:
    if isinstance(given, str) and "\0" in given:
        raise Invalid("the text has a NUL character.", "Take it out. Only text can be given here.")
    return given


def _file_mode(text: str) -> str:
    if not re.fullmatch(r"0?[0-7]{3}", text):
        raise Invalid(f"{shown(text)} is not a file mode.", 'Write three octal digits, such as "640".')
    return text.zfill(4)


def _without_password(option: str) -> str:
    if re.search(r"(^|[, ])((pass(word)?2?|secret)=|user(name)?=[^,]*%)", option):
        raise Invalid(
            "this password would show in previews, and to every user of the host.",
            "Put it into a file's `secret`, and name that file with `credentials=` or `secretfile=`.",
        )
    return option


Text = Annotated[str, Mark.VERBATIM, BeforeValidator(_without_nul)]
FileMode = Annotated[WholeNumberText, AfterValidator(_file_mode)]
Package = Annotated[
    str,
    matching(
        r"[a-z0-9][a-z0-9+.-]{0,126}[a-z0-9+](=[0-9][A-Za-z0-9.+~:-]{0,127}\*?)?",
        "an apt package",
        "Give one in each entry, as a lower-case name or as name=version.",
    ),
]
SysctlKey = Annotated[
    str,
    matching(
        r"(?=.{1,200}$)[a-z0-9_]+((\.[\w-]+)+|(/[\w-]+(\.[\w-]+)*)+)",
        "a sysctl's name",
        "Write it as `sysctl -a` does, such as vm.max_map_count. If an interface's name has a dot, "
        "separate the parts with / instead.",
    ),
]
SysctlValue = Annotated[
    WholeNumberText, matching(r"[\t -~]{1,500}", "a sysctl's value", "Write it on one line, in ASCII.")
]
Module = Annotated[
    str,
    matching(
        r"\w[\w-]{0,55}",
        "a kernel module's name",
        "Give one name in each entry. Its parameters go into a file under /etc/modprobe.d.",
    ),
    AfterValidator(lambda name: name.replace("-", "_")),
]
UnitName = Annotated[
    str,
    matching(
        r"\w[\w:.-]{0,100}(@[\w:.-]{1,100})?\.(service|timer|socket|path)",
        "the name of a service, timer, socket or path unit",
        "Write it with its ending, such as backup.service.",
    ),
]
AptWord = Annotated[
    str, matching(r"[\w./][\w./+~-]{0,99}", "a suite or a component", "Give one word, such as noble or main.")
]
FileSystem = Annotated[
    str, matching(r"[a-z0-9][\w-]{0,30}(\.[\w-]{1,30})?", "a file system's type", "Write it like nfs or xfs.")
]
FstabOption = Annotated[
    str,
    AfterValidator(_without_password),
    matching(r"[\w][\w.:=@/+%-]{0,254}", "one mount option", "Write each on its own, such as [ro, hard]."),
]


class AptSource(Section):
    url: DownloadUrl
    """The repository's URL."""
    key_url: DownloadUrl
    """The URL of the repository's signing key. The key is trusted for this repository only."""
    fingerprints: list[Fingerprint] = []
    """The fingerprints of the keys that the key file may contain. Required over plain HTTP. Default: each
    host trusts the keys that it downloaded first."""
    suite: AptWord = "/"
    """The suite, such as `noble`. A flat repository has a folder here, which ends in `/`."""
    components: list[AptWord] = []
    """The suite's components. Default: `main`, or none for a flat repository."""


class File(Section):
    content: Text = ""
    """The file's text, exactly as it is written here."""
    secret: SecretStr | None = None
    """The file's text as a secret, in place of `content`."""
    mode: FileMode | None = None
    """The file's permissions, in octal. Default: `"644"`, or `"600"` for a secret."""
    owner: UserName = "root"
    """The user who owns the file."""
    group: UserName = "root"
    """The group that owns the file."""
    restarts: list[UnitName] = []
    """systemd units to restart, if they are running, when the file changes."""


class Unit(Section):
    content: Text = ""
    """The unit file. Leave it out to enable and start a unit that the host has, such as one of a package."""


class Mount(Section):
    source: Line
    """What to mount, as in fstab: `server:/export`, a device, `UUID=...`, or a folder to bind."""
    type: FileSystem
    """The file system's type, such as `nfs` or `lustre`. For a bind mount, `none`."""
    options: list[FstabOption] = []
    """Mount options, such as `ro`."""


class Scratch(Section):
    disks: Annotated[
        list[
            Annotated[
                str,
                matching(
                    r"/dev/disk/by-(id|path)/[\w*?][\w.:+@=*?-]{0,254}",
                    "a disk's lasting path",
                    "Use a path under /dev/disk/by-id/ or /dev/disk/by-path/. It may contain * and ?.",
                ),
            ]
        ],
        Field(min_length=1),
    ]
    """The disks, as paths under `/dev/disk/by-id/` or `/dev/disk/by-path/`. With `*` or `?`, one entry can
    name the disks of every node, such as `/dev/disk/by-id/nvme-KIOXIA_*`."""
    path: AbsolutePath = "/scratch"
    """Where the file system is mounted."""
    wipe: list[
        Annotated[
            str,
            matching(
                r"/dev/disk/by-id/\w[\w.:+@=-]{0,254}",
                "the path of one particular disk",
                "Name each disk that may be overwritten by its whole path under /dev/disk/by-id/.",
            ),
        ]
    ] = []
    """Disks that may be overwritten even if they contain data, each by its path under `/dev/disk/by-id/`."""


class Script(Section):
    unless: Text
    """A bash script that changes nothing, and ends with status 0 if the host does not need `run`."""
    run: Text
    """The bash script that makes the change. It runs as root, and stops at the first command that fails."""
    cost: Literal["nothing", "restart", "drain", "reboot"]
    """What `run` costs a node that is in service. With `reboot`, gpucluster reboots the host afterwards."""
    timeout: Duration = "30m"
    """How long `run` may take. At most 1h."""
    last: bool = False
    """If true, the script runs after the GPU driver and Kubernetes' packages are installed."""


class HostSettings(Section):
    """A pool's `host` overrides the stack's. Packages and modules are added together, and maps are merged by
    their keys. A pool's `timeServers` or `scratch` replaces the stack's."""

    time_servers: list[Host] = []
    """NTP servers, for chrony if the host has it, and otherwise for systemd-timesyncd."""
    apt_sources: dict[Name, AptSource] = {}
    """More apt repositories, by name."""
    packages: list[Package] = []
    """Packages to install, each as `name` or `name=version`."""
    sysctls: dict[SysctlKey, SysctlValue] = {}
    """Kernel settings, such as `vm.max_map_count`."""
    modules: list[Module] = []
    """Kernel modules to load, now and at each boot."""
    huge_pages: dict[Literal["2Mi", "1Gi"], Annotated[int, Field(ge=0, le=1 << 24)]] = {}
    """How many huge pages of the sizes `2Mi` and `1Gi` to reserve. A change needs a reboot."""
    files: dict[AbsolutePath, File] = {}
    """Files to write, by path."""
    units: dict[UnitName, Unit] = {}
    """systemd units to install, enable and start, by name."""
    mounts: dict[AbsolutePath, Mount] = {}
    """File systems to mount, by mount point."""
    scratch: Scratch | None = None
    """Local disks to combine into one file system, without redundancy."""
    scripts: dict[Name, Script] = {}
    """Scripts for what no other key covers, by name. They run in the order of their names."""
