apiVersion: v2
name: flannel
version: v0.28.9
appVersion: v0.28.9
description: Simulated. Its values are a subset of the real chart's, with the same defaults.
