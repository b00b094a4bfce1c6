package kube

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

// Templates is what ztpflow reads in the templates of a replica, where those of the hub have been filled in.
type Templates struct {
	// Steady names those on which the cluster would not report anew if the policy were enforced.
	Steady        []string
	Subscriptions []Subscription
}

// Subscription is an OLM Subscription that a policy asks for.
type Subscription struct {
	types.NamespacedName
	Manual bool
	// HasStatus is true if the policy asks for a status too, and so complies only once OLM has acted.
	HasStatus bool
	// Pinned is the startingCSV of a manual Subscription that asks for no status.
	Pinned string
}

func templatesIn(replica *unstructured.Unstructured) (t Templates) {
	for _, template := range TemplatesOf(replica) {
		own := StringAt(template, "spec", "remediationAction")
		informOnly := strings.EqualFold(own, "informonly")
		enforces := strings.EqualFold(cmp.Or(StringAt(replica.Object, "spec", "remediationAction"), own), "enforce")
		// The controllers of other kinds report only when their result changes.
		if informOnly || enforces || template["kind"] != "ConfigurationPolicy" {
			t.Steady = append(t.Steady, StringAt(template, "metadata", "name"))
		}
		if !informOnly {
			t.Subscriptions = append(t.Subscriptions, subscriptionsIn(template)...)
		}
	}
	return t
}

func subscriptionsIn(template map[string]any) (subscriptions []Subscription) {
	entries := MapsAt(template, "spec", "object-templates")
	if raw := StringAt(template, "spec", "object-templates-raw"); strings.Contains(raw, "Subscription") {
		// Raw templates that only the spoke can expand are not YAML yet, and name nothing.
		_ = yaml.Unmarshal([]byte(raw), &entries)
	}
	for _, entry := range entries {
		object, _ := entry["objectDefinition"].(map[string]any)
		if object["kind"] != "Subscription" || !strings.HasPrefix(StringAt(object, "apiVersion"), "operators.coreos.com/") ||
			strings.EqualFold(StringAt(entry, "complianceType"), "mustnothave") {
			continue
		}
		s := Subscription{Manual: StringAt(object, "spec", "installPlanApproval") == "Manual", HasStatus: object["status"] != nil}
		s.Namespace, s.Name = StringAt(object, "metadata", "namespace"), StringAt(object, "metadata", "name")
		if s.Manual && !s.HasStatus {
			s.Pinned = StringAt(object, "spec", "startingCSV")
		}
		if s.Namespace != "" && s.Name != "" && !strings.Contains(s.String(), "{{") {
			subscriptions = append(subscriptions, s)
		}
	}
	return subscriptions
}
