package precache

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/ztpflow/ztpflow/internal/upgrade"
)

const (
	graphTimeout = 20 * time.Second
	maxGraph     = 32 << 20
)

// release is what a request or a ClusterVersion says of the release to reach.
type release struct{ Version, Image, Upstream, Channel string }

// resolve returns the release's image, or "" if there is no release. It asks the cluster before any graph, since that knows
// its own architecture.
func (r release) resolve(ctx context.Context, cluster upgrade.ClusterVersion) (string, error) {
	if r.Version == "" {
		return r.Image, nil
	}
	if image := cmp.Or(r.Image, cluster.ImageOf(r.Version)); image != "" {
		return image, nil
	}
	if r.Upstream == "" || r.Channel == "" {
		return "", problemf("the cluster's present channel does not list %.60s; give its release image", r.Version)
	}
	return r.fromGraph(ctx)
}

func (r release) fromGraph(ctx context.Context) (string, error) {
	address, err := url.Parse(r.Upstream)
	if err != nil || address.Host == "" {
		return "", problemf("the upstream of the policies' ClusterVersion is not an address")
	}
	where := "the channel " + r.Channel + " of the update graph at " + address.Host
	query := address.Query()
	query.Set("channel", r.Channel)
	address.RawQuery = query.Encode()
	nodes, err := readGraph(ctx, address.String())
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w; or give the ClusterVersion a desiredUpdate.image", where, err)
	}
	for _, node := range nodes {
		if node.Version == r.Version && node.Payload != "" {
			return node.Payload, nil
		}
	}
	return "", problemf("%s does not list %.60s", where, r.Version)
}

type graphNode struct{ Version, Payload string }

func readGraph(ctx context.Context, address string) ([]graphNode, error) {
	ctx, cancel := context.WithTimeout(ctx, graphTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("it is not an address")
	}
	request.Header.Set("Accept", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // The *url.Error would quote a query, which may hold a token.
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	var graph struct{ Nodes []graphNode }
	if json.NewDecoder(io.LimitReader(response.Body, maxGraph)).Decode(&graph) != nil {
		return nil, errors.New("its answer is not a graph")
	}
	return graph.Nodes, nil
}
