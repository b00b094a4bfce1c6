package tokens

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/contract"
)

// fakeHub knows kari's token, and gives her the verbs.
type fakeHub struct {
	verbs, audiences []string
	down             string
	// outage is the failure of the hub's own authenticator.
	outage  string
	reviews int
	asked   authorizationv1.SubjectAccessReviewSpec
}

func (f *fakeHub) RoundTrip(r *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	response.Header().Set("Content-Type", "application/json")
	var err error
	switch {
	case f.down != "" && strings.HasSuffix(r.URL.Path, f.down):
		response.WriteHeader(http.StatusForbidden)
	case strings.HasSuffix(r.URL.Path, "/tokenreviews"):
		var review authenticationv1.TokenReview
		err = json.NewDecoder(r.Body).Decode(&review)
		if f.reviews++; f.outage != "" {
			review.Status.Error = f.outage
		} else if review.Spec.Token == kari {
			review.Status = authenticationv1.TokenReviewStatus{Authenticated: true, Audiences: f.audiences, User: authenticationv1.UserInfo{
				Username: "kari", UID: "7", Groups: []string{"ran"}, Extra: map[string]authenticationv1.ExtraValue{"scopes": {"user:info"}},
			}}
		}
		_ = json.NewEncoder(response).Encode(review)
	default:
		var review authorizationv1.SubjectAccessReview
		err = json.NewDecoder(r.Body).Decode(&review)
		asked := review.Spec.ResourceAttributes
		if asked.Name == "" {
			f.asked = review.Spec
		}
		review.Status.Allowed = slices.Contains(f.verbs, asked.Verb) || slices.Contains(f.verbs, asked.Verb+":"+asked.Name)
		_ = json.NewEncoder(response).Encode(review)
	}
	return response.Result(), err
}

func (f *fakeHub) open(t *testing.T, audience string) *Hub {
	hub, err := NewHub(&rest.Config{Host: "http://hub.invalid", Transport: f, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}, audience, zap.NewNop())
	require.NoError(t, err)
	return hub
}

func holder(t *testing.T, hub *Hub, token string) contract.Caller {
	caller, err := hub.Authenticate(t.Context(), token)
	require.NoError(t, err)
	return caller
}

func TestTheRoleIsTheStrongestVerbThatTheHubAllows(t *testing.T) {
	for verbs, want := range map[string]contract.Role{"get": "", "view": "view", "view operate": "operate", "deprovision": "deprovision"} {
		fake := &fakeHub{verbs: strings.Fields(verbs)}
		require.Equal(t, contract.Caller{Name: "kari", Role: want}, holder(t, fake.open(t, ""), kari))
		fake.asked.ResourceAttributes.Verb = ""
		require.Equal(t, authorizationv1.SubjectAccessReviewSpec{
			User: "kari", UID: "7", Groups: []string{"ran"}, Extra: map[string]authorizationv1.ExtraValue{"scopes": {"user:info"}},
			ResourceAttributes: &authorizationv1.ResourceAttributes{Group: "ztpflow.io", Resource: "fleets"},
		}, fake.asked)
	}
}

func TestATokenForAnotherAudienceIsNobodys(t *testing.T) {
	for audiences, want := range map[string]string{"": "", "https://kubernetes.default.svc": "", "ztpflow": "kari"} {
		fake := &fakeHub{verbs: []string{"view"}, audiences: strings.Fields(audiences)}
		require.Equal(t, want, holder(t, fake.open(t, "ztpflow"), kari).Name, audiences)
	}
}

func TestAnswersAreKeptForTenSecondsAndFailuresNotAtAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := &fakeHub{verbs: []string{"operate"}}
		hub := fake.open(t, "")
		for _, fake.down = range []string{"tokenreviews", "subjectaccessreviews"} {
			caller, err := hub.Authenticate(t.Context(), kari)
			require.ErrorContains(t, err, "cannot have the hub review")
			require.Zero(t, caller)
		}
		fake.down, fake.reviews = "", 0
		for range 10 {
			require.Equal(t, contract.RoleOperate, holder(t, hub, kari).Role)
			require.Zero(t, holder(t, hub, ola))
			fake.verbs = []string{"view"}
			time.Sleep(time.Second) // The clock is synctest's.
		}
		require.Equal(t, 2, fake.reviews)
		require.Equal(t, contract.RoleView, holder(t, hub, kari).Role)
	})
}

func TestWhyTheHubDidNotAcceptATokenIsLogged(t *testing.T) {
	hub := (&fakeHub{outage: "[invalid bearer token, oauth server: connection refused while checking " + kari + "]"}).open(t, "")
	core, logs := observer.New(zap.WarnLevel)
	hub.log = zap.New(core)
	require.Zero(t, holder(t, hub, kari))
	require.Equal(t, 1, logs.Len())
	require.Equal(t, "[invalid bearer token, oauth server: connection refused while checking ***]", logs.All()[0].ContextMap()["why"])
}

func TestANameOfTheResourceIsAClusterSet(t *testing.T) {
	hub := (&fakeHub{verbs: strings.Fields("view operate:north reinstall:north view:south deprovision:gone")}).open(t, "")
	hub.ClusterSets = func(context.Context) ([]string, error) { return []string{"north", "south"}, nil }
	grants := []contract.Grant{{Role: contract.RoleReinstall, Selector: LabelClusterSet + "=north"}}
	require.Equal(t, contract.Caller{Name: "kari", Role: contract.RoleView, Grants: grants}, holder(t, hub, kari))
}
