apiVersion: v2
name: local-path-provisioner
version: 0.0.37
appVersion: v0.0.37
description: Simulated. Its values are a subset of the real chart's, with the same defaults.
