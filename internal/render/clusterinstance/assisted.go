package clusterinstance

import "github.com/ztpflow/ztpflow/internal/render"

const (
	agentAPI    = "agent-install.openshift.io/v1beta1"
	agentPrefix = "bmac.agent-install.openshift.io"
)

func (d *definition) assistedCluster() []render.Map {
	s := &d.spec
	install := newObject(installGroup+"/v1beta1", "AgentClusterInstall", d.own(), "1").
		annotate(render.Map{"agent-install.openshift.io/install-config-overrides": d.installConfig}).
		specify(render.Map{
			"clusterDeploymentRef": named(s.ClusterName),
			"imageSetRef":          named(s.ClusterImageSetNameRef),
			"holdInstallation":     s.HoldInstallation,
			"sshPublicKey":         s.SSHPublicKey,
			"networking":           d.networking(),
			"provisionRequirements": render.Map{
				"controlPlaneAgents": int64(d.agents[master]),
				"workerAgents":       int64(d.agents[worker]),
				"arbiterAgents":      int64(d.agents[arbiter]),
			},
		}).
		specify(present(render.Map{
			"apiVIPs": s.ApiVIPs, "ingressVIPs": s.IngressVIPs, "proxy": s.Proxy,
			"platformType": s.PlatformType, "manifestsConfigMapRefs": s.ExtraManifestsRefs,
		}))
	selector := render.Map{"agentSelector": render.Map{"matchLabels": render.Map{"cluster-name": s.ClusterName}}}
	deployment := d.clusterDeployment("AgentClusterInstall", "v1beta1", render.Map{"agentBareMetal": selector})
	return []render.Map{install.content, deployment.content, d.managedCluster().content, d.addons(false).content}
}

// networking is null if the cluster names no network.
func (d *definition) networking() any {
	s := &d.spec
	var services []string
	for _, network := range s.ServiceNetwork {
		services = append(services, network.CIDR)
	}
	networks := present(render.Map{"clusterNetwork": s.ClusterNetwork, "machineNetwork": s.MachineNetwork, "serviceNetwork": services})
	if len(networks) == 0 {
		return nil
	}
	return networks
}

func (d *definition) assistedNode(n *node) []render.Map {
	s, id := &d.spec, d.host(n)
	architecture := n.CPUArchitecture
	if architecture == "" && s.CPUArchitecture != "multi" {
		architecture = s.CPUArchitecture
	}
	environment := newObject(agentAPI, "InfraEnv", id, "1").
		specify(present(render.Map{"proxy": s.Proxy, "cpuArchitecture": architecture, "additionalNTPSources": s.AdditionalNTPSources})).
		specify(render.Map{
			"clusterRef":                 plain(d.own()),
			"sshAuthorizedKey":           s.SSHPublicKey,
			"pullSecretRef":              named(s.PullSecretRef.Name),
			"ignitionConfigOverride":     s.IgnitionConfigOverride,
			"nmStateConfigLabelSelector": render.Map{"matchLabels": render.Map{"nmstate-label": id.Name}},
		})
	host := d.bareMetalHost(n, "3", architecture).
		label(render.Map{"infraenvs.agent-install.openshift.io": id.Name}).
		specify(render.Map{"online": true}).
		annotate(present(render.Map{
			agentPrefix + "/hostname":                  n.HostName,
			agentPrefix + "/role":                      n.Role,
			agentPrefix + "/installer-args":            n.InstallerArgs,
			agentPrefix + "/ignition-config-overrides": n.IgnitionConfigOverride,
		}))
	for key, value := range n.NodeLabels {
		host.annotate(render.Map{agentPrefix + ".node-label." + key: value})
	}
	objects := []render.Map{environment.content, host.content}
	if n.NodeNetwork == nil {
		return objects
	}
	network := newObject(agentAPI, "NMStateConfig", id, "1").
		label(render.Map{"nmstate-label": id.Name}).
		specify(render.Map{"config": plain(n.NodeNetwork.NetConfig), "interfaces": plain(n.NodeNetwork.Interfaces)})
	return append(objects, network.content)
}
