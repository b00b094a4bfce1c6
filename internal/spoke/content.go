package spoke

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/upgrade"
)

const registryLogins = ".dockerconfigjson"

var (
	namespaces = resource{"/api/v1", "namespaces"}
	secrets    = resource{"/api/v1", "secrets"}
)

// dataObject is a ConfigMap, or a Secret with its data in base64.
type dataObject struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   upgrade.Reference `json:"metadata"`
	Type       string            `json:"type,omitempty"`
	Data       map[string]string `json:"data"`
}

func pullSecretOf(seed contract.UpgradeSeed) upgrade.Reference {
	return upgrade.Reference{Namespace: upgrade.AgentNamespace, Name: upgrade.ParseReference(seed.PullSecret).Name}
}

// readContent adds what the cluster has of the things that a seed needs.
func (c *Client) readContent(ctx context.Context, seed contract.UpgradeSeed, s *upgrade.ImageSnapshot) error {
	s.Site.ConfigMaps = map[string]map[string]string{}
	for _, name := range slices.Concat(seed.Backups, seed.ExtraManifests) {
		at := upgrade.ParseReference(name)
		object, err := find[dataObject](ctx, c, configMaps.path(at.Namespace, at.Name))
		if err != nil {
			return err
		} else if object != nil {
			s.Site.ConfigMaps[name] = object.Data
			continue
		}
		namespace, err := find[struct{}](ctx, c, namespaces.path("", at.Namespace))
		if err != nil {
			return err
		} else if namespace == nil {
			s.NoNamespace = append(s.NoNamespace, name)
		}
	}
	if at := pullSecretOf(seed); at.Name != "" {
		secret, err := find[dataObject](ctx, c, secrets.path(at.Namespace, at.Name))
		if err != nil {
			return err
		} else if secret != nil {
			s.Site.PullSecret = new(secret.Data[registryLogins])
		}
	}
	found, err := newDiscovery(c).lookUp(ctx, upgrade.ParseAPI("backups.velero.io"))
	s.HasOADP = found.served
	return err
}

// SendContent gives the cluster what the hub has for a seed. Whatever the request overrides, it sends only
// manifests and registry logins, so that it can neither leak nor replace other data.
func (c *Client) SendContent(ctx context.Context, seed contract.UpgradeSeed, content upgrade.Content) error {
	for _, name := range slices.Sorted(maps.Keys(content.ConfigMaps)) {
		object := dataObject{APIVersion: "v1", Kind: "ConfigMap", Metadata: upgrade.ParseReference(name), Data: content.ConfigMaps[name]}
		if _, err := upgrade.Manifests(name, object.Data); err != nil {
			return err
		}
		if err := apply(ctx, c, configMaps.path(object.Metadata.Namespace, object.Metadata.Name), object); err != nil {
			return err
		}
	}
	switch at := pullSecretOf(seed); {
	case content.PullSecret == nil:
		return nil
	case *content.PullSecret == "":
		return fmt.Errorf("the pull secret %s has no key %s", seed.PullSecret, registryLogins)
	default:
		return apply(ctx, c, secrets.path(at.Namespace, at.Name), dataObject{
			APIVersion: "v1", Kind: "Secret", Metadata: at, Type: "kubernetes.io/dockerconfigjson",
			Data: map[string]string{registryLogins: *content.PullSecret},
		})
	}
}
