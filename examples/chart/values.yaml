baseDomain: ran.example.com
release: "4.18.20"
releaseImage: registry.example.com/openshift/release
sshPublicKey: ssh-ed25519 AAAAFAKEKEYFORTHEEXAMPLE ops@example.com
# The ClusterSecretStore that holds fleet/pull-secret, and sites/<name>/bmc for each site.
secretStore: vault
# Every site has these labels, and its own go over them. Policies choose their sites by them.
labels:
  common: "true"
  group: du

# To add a site, add an entry.
sites:
  - name: narvik-1
    bmc: 203.0.113.21
    mac: "00:00:5e:00:53:21"
    network: 192.0.2.128/28
  - name: narvik-2
    bmc: 203.0.113.22
    mac: "00:00:5e:00:53:22"
    network: 192.0.2.144/28
  - name: bodo-1
    bmc: 203.0.113.23
    mac: "00:00:5e:00:53:23"
    network: 192.0.2.160/28
    labels:
      canary: "true"
