apiVersion: v2
name: kueue
version: 0.19.2
description: Simulated, around the real program. Its values are a subset of the real chart's.
