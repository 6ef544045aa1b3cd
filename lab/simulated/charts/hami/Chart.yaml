apiVersion: v2
name: hami
version: 2.10.0
appVersion: 2.10.0
description: Simulated. Its values are a subset of the real chart's, with the same defaults.
