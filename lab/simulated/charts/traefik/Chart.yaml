apiVersion: v2
name: traefik
version: 41.3.0
appVersion: v3.7.11
description: Simulated, around the real program. Its values are a subset of the real chart's, with the same defaults.
