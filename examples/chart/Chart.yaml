apiVersion: v2
name: sites
description: Single-node sites from one template and a list
version: 1.0.0
