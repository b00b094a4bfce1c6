// Package bundle collects what a vendor needs to know of one site from its hub and its cluster, with no secret in it.
package bundle

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/report"
	"github.com/ztpflow/ztpflow/internal/sealed"
	"github.com/ztpflow/ztpflow/internal/spoke"
)

const (
	// clusterTimeout is how long a cluster that does not answer holds the bundle up.
	clusterTimeout = 10 * time.Second
	// maxFile leaves room for JSON's escapes.
	maxFile = sealed.MaxRow * 2 / 3
)

var event = kube.NewKind("v1", "Event")

type collector struct {
	redactor
	files                    []contract.BundleFile
	conditions, events, gaps []string
}

// Collect returns the files, sorted by name. It fails only if it cannot read the site's Secrets, and so could not keep them out.
func Collect(ctx context.Context, dialer spoke.Dialer, site string) ([]contract.BundleFile, error) {
	hub, c := dialer.Hub, &collector{}
	var secrets []*unstructured.Unstructured
	keep := func(o *unstructured.Unstructured) { secrets = append(secrets, o.DeepCopy()) }
	if err := hub.Each(ctx, kube.Secret, site, "", keep); err != nil {
		return nil, err
	}
	c.redactor = newRedactor(secrets)
	onHub := func(object *unstructured.Unstructured) { c.add("hub", object) }
	for _, secret := range secrets {
		onHub(secret)
	}
	for _, ref := range []contract.ObjectRef{kube.NamespaceRef(site), kube.ClusterRef(site)} {
		object, err := hub.Lookup(ctx, ref)
		if c.noteGap(ref.String(), err); object != nil {
			onHub(object)
		}
	}
	for _, kind := range append([]contract.ObjectKind{kube.Agent, kube.ConfigMap, kube.Policy}, kube.InstallKinds...) {
		if kind != kube.ManagedCluster {
			c.noteGap("the hub's objects of kind "+kind.Kind, kube.IgnoreMissingAPI(hub.Each(ctx, kind, site, "", onHub)))
		}
	}
	c.noteGap("the hub's events", kube.IgnoreMissingAPI(hub.Each(ctx, event, site, "", c.addEvent)))
	c.noteGap("the cluster's operators", c.addCluster(ctx, dialer, site))
	for name, lines := range map[string][]string{"conditions.txt": c.conditions, "events.txt": c.events, report.GapsFile: c.gaps} {
		slices.Sort(lines)
		c.addFile(name, strings.Join(lines, ""))
	}
	slices.SortFunc(c.files, func(a, b contract.BundleFile) int { return cmp.Compare(a.Name, b.Name) })
	return c.files, nil
}

func (c *collector) addCluster(ctx context.Context, dialer spoke.Dialer, site string) error {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	cluster, err := dialer.Dial(ctx, site)
	if err != nil {
		return err
	}
	defer cluster.Close()
	objects, err := cluster.Describe(ctx)
	for i := range objects {
		c.add("cluster", &objects[i])
	}
	return err
}

func (c *collector) add(folder string, object *unstructured.Unstructured) {
	object = c.object(object)
	name := path.Join(folder, object.GetKind(), path.Base(object.GetName()))
	text, err := yaml.Marshal(object.Object)
	c.noteGap(name, err)
	c.addFile(name+".yaml", string(text))
	var body kube.Body
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &body) // What has another shape is only in the YAML.
	for _, is := range body.Status.Conditions {
		c.conditions = append(c.conditions, line(name, is.Type+"="+is.Status, is.Reason, is.Message))
	}
}

func (c *collector) addEvent(o *unstructured.Unstructured) {
	at := func(fields ...string) string { return c.text(kube.StringAt(o.Object, fields...)) }
	when := cmp.Or(at("lastTimestamp"), at("eventTime"), at("metadata", "creationTimestamp"))
	about := at("involvedObject", "kind") + "/" + at("involvedObject", "name")
	c.events = append(c.events, line(when, at("type"), about, at("reason"), at("message")))
}

func line(fields ...string) string {
	for i, field := range fields {
		fields[i] = strings.Join(strings.Fields(field), " ")
	}
	return strings.Join(fields, "\t") + "\n"
}

// addFile keeps the end of a long file, where an object has its status and a list its newest lines.
func (c *collector) addFile(name, text string) {
	if over := len(text) - maxFile; over > 0 {
		_, rest, _ := strings.Cut(text[over:], "\n")
		text = fmt.Sprintf("# The first %d bytes are left out.\n%s", len(text)-len(rest), rest)
	}
	c.files = append(c.files, contract.BundleFile{Name: name, Text: text})
}

func (c *collector) noteGap(what string, err error) {
	if err != nil {
		c.gaps = append(c.gaps, line(what+" cannot be read: "+c.text(err.Error())))
	}
}
