apiVersion: v2
name: gpu-operator
version: v26.7.0
appVersion: v26.7.0
description: Simulated. Its values are a subset of the real chart's, with the same defaults.
