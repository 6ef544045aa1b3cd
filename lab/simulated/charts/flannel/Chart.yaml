apiVersion: v2
name: flannel
version: v0.28.9
appVersion: v0.28.9
description: >-
  Simulated. Its values are a subset of the real chart's, with the same defaults. It builds a real pod network,
  and enforces no network policy: `netpol` is accepted and ignored, as the real controller needs nftables' queue,
  which the container hosts' kernel may lack. tests/e2e/test_network_policies.py runs that controller.
