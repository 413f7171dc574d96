apiVersion: v2
name: quarterdeck
description: Keeps the control plane tainted as nodes join, rejoin and drift
type: application
version: 0.1.0
appVersion: 0.1.0
