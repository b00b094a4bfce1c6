package harness

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"text/template"

	"github.com/ztpflow/ztpflow/contract"
)

// DefaultImageSet is on every hub from the start, for OpenShift 4.18.20.
const DefaultImageSet = "e2e-4.18.20"

// Password is in every site's secrets. It must show up nowhere but on the hub.
const Password = "fake-password-7f3a9c"

// Format is a way to define a site.
type Format string

// The formats.
const (
	SiteConfig Format = ""
	// ClusterInstance uses the assisted installer's templates.
	ClusterInstance Format = "ai"
	// ImageBased is a ClusterInstance with the image-based installer's templates.
	ImageBased Format = "ibi"
)

// Site is a site in the folder of its name. It has the label site=<name>.
type Site struct {
	Name   string
	Format Format
	// Nodes is 1 unless set.
	Nodes int
	// Workers is the number of further nodes, with the role worker.
	Workers int
	// ImageSet is DefaultImageSet unless set.
	ImageSet string
	Labels   map[string]string
	// BMCsOf and MACsOf name another site, whose machines' addresses this one has in place of its own.
	BMCsOf, MACsOf string
	// CutOff patches the site's objects with hubAcceptsClient: false and online: false. It needs the format SiteConfig.
	CutOff bool
	// HostAnnotation is set on every host. It needs the format SiteConfig.
	HostAnnotation string
	// NoSecrets leaves the pull secret and the BMC secret out of Git.
	NoSecrets bool
	// Extra is more YAML for the site's plain objects.
	Extra string
}

// ID returns the site's unit.
func (s Site) ID() contract.UnitID { return contract.Site(s.Name) }

// File returns the path of the site's definition.
func (s Site) File() string { return s.Name + "/site.yaml" }

// Files returns the site's folder.
func (s Site) Files() Files {
	kustomization := Kustomization([]string{"site.yaml"}, []string{"objects.yaml"})
	if s.Format != SiteConfig {
		kustomization = Kustomization(nil, []string{"objects.yaml", "site.yaml"})
	}
	if s.CutOff {
		kustomization += `patches:
  - {target: {kind: ManagedCluster}, patch: '[{"op": "replace", "path": "/spec/hubAcceptsClient", "value": false}]'}
  - {target: {kind: BareMetalHost}, patch: '[{"op": "replace", "path": "/spec/online", "value": false}]'}
`
	}
	if s.HostAnnotation != "" {
		kustomization += fmt.Sprintf(`patches:
  - target: {kind: BareMetalHost}
    patch: '{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: any, annotations: {%s: "true"}}}'
`, s.HostAnnotation)
	}
	return Files{s.Name + "/kustomization.yaml": kustomization, s.File(): s.Definition(), s.Name + "/objects.yaml": s.Objects()}
}

// Objects returns the site's plain objects.
func (s Site) Objects() string {
	if s.NoSecrets {
		return Documents(Namespace(s.Name), s.Extra)
	}
	return Documents(Namespace(s.Name), PullSecret(s.Name), BMCSecret(s.Name, Password), s.Extra)
}

// Definition returns the site's SiteConfig or ClusterInstance.
func (s Site) Definition() string {
	s.ImageSet = cmp.Or(s.ImageSet, DefaultImageSet)
	if s.Format == SiteConfig {
		return execute(siteConfigTemplate, s)
	}
	return execute(clusterInstanceTemplate, s)
}

// Host is a machine of a site.
type Host struct {
	Name, MAC, BMC string
	Worker         bool
}

// Hosts returns the site's machines, with the workers last.
func (s Site) Hosts() []Host {
	hosts := make([]Host, cmp.Or(s.Nodes, 1)+s.Workers)
	for i := range hosts {
		name := func(site string) string { return fmt.Sprintf("node%d.%s.example.com", i+1, cmp.Or(site, s.Name)) }
		sum := sha256.Sum256([]byte(name(s.MACsOf)))
		hosts[i] = Host{name(s.Name), append(net.HardwareAddr{2}, sum[:5]...).String(), "bmc." + name(s.BMCsOf), i >= len(hosts)-s.Workers}
	}
	return hosts
}

var siteConfigTemplate = parse(`apiVersion: ran.openshift.io/v1
kind: SiteConfig
metadata: {name: {{.Name}}, namespace: {{.Name}}}
spec:
  baseDomain: example.com
  pullSecretRef: {name: pull-secret}
  clusterImageSetNameRef: {{.ImageSet}}
  sshPublicKey: ssh-ed25519 AAAAFAKE tests@example.com
  clusters:
    - clusterName: {{.Name}}
      clusterLabels:
        site: {{.Name}}
        {{- range $key, $value := .Labels}}
        {{$key}}: {{json $value}}
        {{- end}}
      clusterNetwork: [{cidr: 10.128.0.0/14, hostPrefix: 23}]
      machineNetwork: [{cidr: 192.0.2.0/24}]
      serviceNetwork: [172.30.0.0/16]
      {{- if gt .Nodes 1}}
      apiVIPs: [192.0.2.10]
      ingressVIPs: [192.0.2.11]
      {{- end}}
      nodes:
        {{- range .Hosts}}
        - hostName: {{.Name}}
          {{- if .Worker}}
          role: worker
          {{- end}}
          bmcAddress: redfish-virtualmedia://{{.BMC}}/redfish/v1/Systems/1
          bmcCredentialsName: {name: bmc-secret}
          bootMACAddress: "{{.MAC}}"
          nodeNetwork:
            interfaces: [{name: eno1, macAddress: "{{.MAC}}"}]
            config: {interfaces: [{name: eno1, type: ethernet, state: up}]}
        {{- end}}
`)

var clusterInstanceTemplate = parse(`apiVersion: siteconfig.open-cluster-management.io/v1alpha1
kind: ClusterInstance
metadata: {name: {{.Name}}, namespace: {{.Name}}}
spec:
  clusterName: {{.Name}}
  baseDomain: example.com
  pullSecretRef: {name: pull-secret}
  clusterImageSetNameRef: {{.ImageSet}}
  sshPublicKey: ssh-ed25519 AAAAFAKE tests@example.com
  extraLabels:
    ManagedCluster:
      site: {{.Name}}
      {{- range $key, $value := .Labels}}
      {{$key}}: {{json $value}}
      {{- end}}
  clusterNetwork: [{cidr: 10.128.0.0/14, hostPrefix: 23}]
  machineNetwork: [{cidr: 192.0.2.0/24}]
  serviceNetwork: [{cidr: 172.30.0.0/16}]
  {{- if gt .Nodes 1}}
  apiVIPs: [192.0.2.10]
  ingressVIPs: [192.0.2.11]
  {{- end}}
  templateRefs: [{name: {{.Format}}-cluster-templates-v1, namespace: open-cluster-management}]
  nodes:
    {{- range .Hosts}}
    - hostName: {{.Name}}
      {{- if .Worker}}
      role: worker
      {{- end}}
      bmcAddress: redfish-virtualmedia://{{.BMC}}/redfish/v1/Systems/1
      bmcCredentialsName: {name: bmc-secret}
      bootMACAddress: "{{.MAC}}"
      nodeNetwork:
        interfaces: [{name: eno1, macAddress: "{{.MAC}}"}]
        config: {interfaces: [{name: eno1, type: ethernet, state: up}]}
      templateRefs: [{name: {{$.Format}}-node-templates-v1, namespace: open-cluster-management}]
    {{- end}}
`)

func parse(text string) *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{"json": toJSON}).Parse(text))
}

func execute(tmpl *template.Template, data any) string {
	var text strings.Builder
	if err := tmpl.Execute(&text, data); err != nil {
		panic(err)
	}
	return text.String()
}

func toJSON(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}
