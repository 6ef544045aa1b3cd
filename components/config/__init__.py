"""The stack file: its model, its checks and the tables that they rest on. Imports no Pulumi."""
