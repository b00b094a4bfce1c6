package visibility

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
)

const ensureTimeout = 90 * time.Second

// AttributeSet holds search attributes by name.
type AttributeSet map[string]enums.IndexedValueType

// Attributes returns the attributes that the workflows set. Only a fleet that names hubs needs contract.AttrHub.
func Attributes(namesHubs bool) AttributeSet {
	all := AttributeSet{
		contract.AttrKind:    enums.INDEXED_VALUE_TYPE_KEYWORD,
		contract.AttrPhase:   enums.INDEXED_VALUE_TYPE_KEYWORD,
		contract.AttrRepo:    enums.INDEXED_VALUE_TYPE_KEYWORD,
		contract.AttrStalled: enums.INDEXED_VALUE_TYPE_BOOL,
		contract.AttrVersion: enums.INDEXED_VALUE_TYPE_KEYWORD,
	}
	if namesHubs {
		all[contract.AttrHub] = enums.INDEXED_VALUE_TYPE_KEYWORD
	}
	return all
}

func (s AttributeSet) names() []string { return slices.Sorted(maps.Keys(s)) }

// Ensure adds the attributes that the namespace lacks, and returns once they can be used.
func (s AttributeSet) Ensure(ctx context.Context, c client.Client, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, ensureTimeout)
	defer cancel()
	operator := c.OperatorService()
	listed, err := operator.ListSearchAttributes(ctx, &operatorservice.ListSearchAttributesRequest{Namespace: namespace})
	if err != nil {
		// Temporal Cloud, and a cluster with an authorizer, keep the operator service closed.
		probeErr := probe(ctx, c, namespace, s.names()...)
		if unknownAttribute(probeErr) {
			return cannotAdd(s, namespace, err)
		}
		return probeErr
	}
	missing := maps.Clone(s)
	for name, want := range s {
		have, ok := listed.GetCustomAttributes()[name]
		if !ok {
			continue
		}
		if have != want {
			return fmt.Errorf("the search attribute %s is of type %s, and must be %s; remove it, or choose another --temporal-namespace",
				name, have, want)
		}
		delete(missing, name)
	}
	if len(missing) > 0 {
		request := &operatorservice.AddSearchAttributesRequest{Namespace: namespace, SearchAttributes: missing}
		_, err = operator.AddSearchAttributes(ctx, request)
		if err != nil && !errors.As(err, new(*serviceerror.AlreadyExists)) {
			return cannotAdd(missing, namespace, err)
		}
	}
	return s.awaitUsable(ctx, c, namespace)
}

// awaitUsable outlasts the server's caches, which learn of a new attribute seconds later.
func (s AttributeSet) awaitUsable(ctx context.Context, c client.Client, namespace string) error {
	for {
		err := probe(ctx, c, namespace, s.names()...)
		if !unknownAttribute(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the search attributes are registered, but cannot be used yet: %w; start again in a minute", err)
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// Missing returns the command that adds the attributes that a namespace lacks, or "" if it has
// them all. It changes nothing, and needs only the right to list workflows.
func (s AttributeSet) Missing(ctx context.Context, c client.Client, namespace string) (command string, err error) {
	missing := AttributeSet{}
	for name, kind := range s {
		if err := probe(ctx, c, namespace, name); unknownAttribute(err) {
			missing[name] = kind
		} else if err != nil {
			return "", fmt.Errorf("cannot list workflows: %w", err)
		}
	}
	if len(missing) == 0 {
		return "", nil
	}
	return missing.addCommand(namespace), nil
}

// probe runs a query that names the attributes.
func probe(ctx context.Context, c client.Client, namespace string, names ...string) error {
	query := strings.Join(names, " IS NOT NULL AND ") + " IS NOT NULL"
	_, err := c.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Namespace: namespace, Query: query, PageSize: 1})
	return err
}

func unknownAttribute(err error) bool { return errors.As(err, new(*serviceerror.InvalidArgument)) }

func (s AttributeSet) addCommand(namespace string) string {
	command := fmt.Sprintf("temporal operator search-attribute create --namespace %q", namespace)
	cloud := fmt.Sprintf("tcld namespace search-attributes add --namespace %q", namespace)
	for _, name := range s.names() {
		command += fmt.Sprintf(" --name %s --type %s", name, s[name])
		cloud += fmt.Sprintf(" --search-attribute %s=%s", name, s[name])
	}
	return command + "\nor, on Temporal Cloud:\n  " + cloud
}

func cannotAdd(missing AttributeSet, namespace string, cause error) error {
	return fmt.Errorf("search attributes are missing, and Temporal does not let ztpflow add them: %w; have its administrator run:\n  %s",
		cause, missing.addCommand(namespace))
}
