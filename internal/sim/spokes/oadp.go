package spokes

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

const (
	oadpNamespace       = "openshift-adp"
	klusterletNamespace = "open-cluster-management-agent"
	applyLabel          = "lca.openshift.io/apply-label"
	storageTrouble      = "BackupStorageLocation default is unavailable: the S3 endpoint does not answer"
)

var (
	protectionApps   = api{"oadp.openshift.io/v1alpha1", "dataprotectionapplications", "DataProtectionApplication", true}
	storageLocations = api{"velero.io/v1", "backupstoragelocations", "BackupStorageLocation", true}
	backups          = api{"velero.io/v1", "backups", "Backup", true}
	restores         = api{"velero.io/v1", "restores", "Restore", true}
)

func (c *cluster) hasOADP() bool { return c.singleNode && !c.faults.has(faultOADP, "absent") }

func (c *cluster) storageDown() bool { return c.faults.has(faultOADP, "storage-down") }

func (c *cluster) oadpObjects() []object {
	operator := &serviceVersion{header: c.ownHeader(serviceVersions, oadpNamespace, "oadp-operator.v1.4.4")}
	operator.Spec.DisplayName, operator.Spec.Version, operator.Spec.Install.Strategy = "OADP Operator", "1.4.4", "deployment"
	operator.Status.Phase = "Succeeded"
	reconciled := fmt.Sprintf(
		`{"conditions":[{"type":"Reconciled","status":"True","reason":"Complete","message":"","lastTransitionTime":%q}]}`,
		operator.Metadata.CreationTimestamp)
	storage := `{"phase":"Available"}`
	if c.storageDown() {
		storage = fmt.Sprintf(`{"phase":"Unavailable","message":%q}`, storageTrouble)
	}
	withStatus := func(of api, status string) object {
		return &plain{c.ownHeader(of, oadpNamespace, "default"), map[string]json.RawMessage{"status": json.RawMessage(status)}}
	}
	return []object{operator, withStatus(protectionApps, reconciled), withStatus(storageLocations, storage)}
}

// manifest is a document in a ConfigMap, with the fields of a Backup and a Restore.
type manifest struct {
	*plain
	spec struct {
		Namespaces []string `json:"includedNamespaces"`
		Backup     string   `json:"backupName"`
	}
}

func (c *cluster) manifestsIn(references []reference) ([]manifest, error) {
	var all []manifest
	for _, r := range references {
		source := c.findPlain(configMaps, r.Namespace, r.Name)
		if source == nil {
			return nil, fmt.Errorf("configmaps %q not found in %s", r.Name, r.Namespace)
		}
		data := source.data()
		for _, key := range slices.Sorted(maps.Keys(data)) {
			manifests, err := parseManifests(data[key])
			if err != nil {
				return nil, fmt.Errorf("failed to decode %s in the ConfigMap %s: %w", key, r.Name, err)
			}
			all = append(all, manifests...)
		}
	}
	return all, nil
}

func parseManifests(text string) ([]manifest, error) {
	var all []manifest
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		if err == nil {
			document, err = yaml.YAMLToJSON(document)
		}
		if err != nil {
			return nil, err
		}
		if string(document) == "null" {
			continue
		}
		var m manifest
		if m.plain, err = decodePlain(document); err != nil {
			return nil, err
		}
		if m.APIVersion == "" || m.Kind == "" {
			return nil, errors.New("a document has no apiVersion or kind")
		}
		_ = json.Unmarshal(m.fields["spec"], &m.spec) // Another kind may have no spec, or other types in it.
		all = append(all, m)
	}
}

func ofKind(manifests []manifest, kind api) []manifest {
	return slices.DeleteFunc(slices.Clone(manifests), func(m manifest) bool { return m.Kind != kind.kind })
}

func (c *cluster) badBackups() string {
	content := c.agent.ibu.Spec.OADPContent
	if len(content) == 0 {
		return ""
	}
	manifests, err := c.manifestsIn(content)
	made, restored := ofKind(manifests, backups), ofKind(manifests, restores)
	switch {
	case err != nil:
		return "failed to validate the OADP content: " + err.Error()
	case len(made) == 0 || len(made) != len(restored):
		return "both Backups and Restores should be in the OADP ConfigMaps, and each Backup paired with a Restore"
	}
	for _, restore := range restored {
		if !slices.ContainsFunc(made, func(backup manifest) bool { return backup.Metadata.Name == restore.spec.Backup }) {
			return fmt.Sprintf("the Backup %q of the Restore %s was not found", restore.spec.Backup, restore.Metadata.Name)
		}
	}
	return when(!c.hasOADP(), "please ensure that the OADP operator is installed in "+oadpNamespace)
}

func (m manifest) includes(namespace string) bool {
	return len(m.spec.Namespaces) == 0 || slices.Contains(m.spec.Namespaces, "*") || slices.Contains(m.spec.Namespaces, namespace)
}

// holds reports whether a Backup has an object. One with a list of objects has only those, and their namespaces.
func (m manifest) holds(p *plain) bool {
	namespace, listed := p.Metadata.Namespace, m.Metadata.Annotations[applyLabel]
	switch {
	case p.Kind == namespaces.kind:
		return m.includes(p.Metadata.Name)
	case listed == "":
		return m.includes(namespace) && (namespace != "" || len(m.spec.Namespaces) == 0)
	}
	id := strings.Join(slices.DeleteFunc([]string{p.APIVersion, strings.ToLower(p.Kind) + "s", namespace, p.Metadata.Name},
		func(part string) bool { return part == "" }), "/")
	return slices.ContainsFunc(strings.Split(listed, ","), func(item string) bool { return strings.TrimSpace(item) == id })
}
