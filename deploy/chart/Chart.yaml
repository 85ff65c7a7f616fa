apiVersion: v2
name: gleaner
description: Lets best-effort pods use the CPU that a node's services leave over
type: application
# `make dist` stamps both versions.
version: 0.0.0
appVersion: dev
keywords: [colocation, cpu, best-effort, cgroups]
