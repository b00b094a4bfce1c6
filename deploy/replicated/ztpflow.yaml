# Replace this file in your overlay. Its keys are the flags of `ztpflow serve`.
repo: https://git.example.com/ran/fleet.git
path: [sites, policies]
temporal-address: temporal-frontend.temporal.svc:7233
temporal-namespace: ztpflow
