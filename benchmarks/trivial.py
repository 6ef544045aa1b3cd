"""A Pulumi program of `resources` resources that do nothing: a component, then five commands, and so on."""

import pulumi
from pulumi_command import local


def main() -> None:
    parent = None
    for number in range(pulumi.Config().require_int("resources")):
        if number % 6:
            local.Command(f"command-{number}", create="true", opts=pulumi.ResourceOptions(parent=parent))
        else:
            parent = pulumi.ComponentResource("benchmark:index:Node", f"node-{number}")
            parent.register_outputs({})


if __name__ == "__main__":
    main()
