apiVersion: v2
name: metallb
version: 0.16.1
appVersion: v0.16.1
description: Simulated, around the real program. Its values are a subset of the real chart's, with the same defaults.
