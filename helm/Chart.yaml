apiVersion: v2
name: crashmill
description: Turns native crashes into readable stacks and stable groups
type: application
version: 0.1.0
appVersion: "0.1.0"
