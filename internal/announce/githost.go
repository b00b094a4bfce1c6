package announce

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// The kinds of Git host. Forgejo has Gitea's API.
const (
	GitHub = "github"
	GitLab = "gitlab"
	Gitea  = "gitea"
)

// GitHostOptions describe where a repository's commit statuses go.
type GitHostOptions struct {
	Kind string
	// RepoURL is what Git fetches. API, if set, is the repository's address in the host's API.
	RepoURL, API string
	// Branch is the host's default branch if empty.
	Branch string
	// GitToken serves in place of Token, but only on the host that it is for.
	Token, GitToken string
	// TokenFile and GitTokenFile take the place of those two, and are read for each request.
	TokenFile, GitTokenFile string
	CAFile                  string
}

// GitHost takes commit statuses for one repository.
type GitHost struct {
	endpoint
	kind, api, branch string
	token, tokenFile  string
}

// The settings that NewGitHost can find missing.
var (
	ErrNoAPI   = errors.New("the repository's URL does not show where its API is")
	ErrNoToken = errors.New("there is no token for the Git host's API")
)

// NewGitHost checks the options, and does not reach the host.
func NewGitHost(o GitHostOptions) (*GitHost, error) {
	if o.Kind != GitHub && o.Kind != GitLab && o.Kind != Gitea {
		return nil, fmt.Errorf("%.40q is not %s, %s or %s", o.Kind, GitHub, GitLab, Gitea)
	}
	derived, urlToken := apiOf(o.Kind, o.RepoURL)
	api, ok := webURL(cmp.Or(o.API, derived))
	switch {
	case o.API == "" && !ok:
		return nil, ErrNoAPI
	case !ok || api.User != nil || api.RawQuery != "" || api.Fragment != "":
		return nil, errors.New("the address of the API must be an http or https URL, with no credentials and no query")
	}
	if own, ok := webURL(derived); ok && own.Scheme == api.Scheme && own.Host == api.Host && o.Token+o.TokenFile == "" {
		o.Token, o.TokenFile = cmp.Or(o.GitToken, urlToken), o.GitTokenFile
	}
	if o.Token+o.TokenFile == "" {
		return nil, ErrNoToken
	}
	if strings.ContainsFunc(o.Token, unicode.IsControl) {
		return nil, errors.New("the token for the Git host's API has more than one line")
	}
	h := &GitHost{
		endpoint: endpoint{"the Git host", o.CAFile}, kind: o.Kind, api: strings.TrimRight(api.String(), "/"),
		branch: strings.TrimPrefix(o.Branch, "refs/heads/"), token: o.Token, tokenFile: o.TokenFile,
	}
	_, err := h.client()
	return h, err
}

// apiOf returns a repository's address in its host's API, if its URL shows that, and the token in the URL.
func apiOf(kind, repoURL string) (api, token string) {
	e, err := transport.NewEndpoint(repoURL)
	if err != nil || e.Host == "" || strings.ContainsAny(e.Path, "@?") {
		return "", ""
	}
	base := "https://" + e.Host
	if e.Protocol != "ssh" {
		base, token = e.Protocol+"://"+e.Host, cmp.Or(e.Password, e.User)
		if e.Port != 0 {
			base += fmt.Sprintf(":%d", e.Port)
		}
	}
	project := strings.TrimSuffix(strings.Trim(e.Path, "/"), ".git")
	parts := strings.Split(project, "/")
	if len(parts) < 2 {
		return "", ""
	}
	prefix, repo := path.Join("/", path.Join(parts[:len(parts)-2]...)), path.Join(parts[len(parts)-2:]...)
	switch host := strings.ToLower(e.Host); {
	case kind == GitLab:
		return base + "/api/v4/projects/" + url.PathEscape(project), token
	case kind == Gitea:
		return base + path.Join(prefix, "api/v1/repos", repo), token
	case host == "github.com" || host == "ssh.github.com":
		return "https://api.github.com/repos/" + repo, token
	case strings.HasSuffix(host, ".ghe.com"):
		return "https://api." + host + "/repos/" + repo, token
	default:
		return base + "/api/v3/repos/" + repo, token
	}
}

// statusBody is the same on all three hosts, but for the words of its state.
type statusBody struct {
	State       string `json:"state"`
	Context     string `json:"context"`
	Description string `json:"description"`
	// Ref keeps GitLab from putting the status in a pipeline of another branch that has the commit.
	Ref string `json:"ref,omitempty"`
}

// header returns the credentials, as the host wants them.
func (h *GitHost) header() (header http.Header, err error) {
	token := h.token
	if h.tokenFile != "" {
		token, err = auth.ReadToken(h.tokenFile)
	}
	switch h.kind {
	case GitHub:
		return http.Header{"Authorization": {"Bearer " + token}, "Accept": {"application/vnd.github+json"}}, err
	case GitLab:
		return http.Header{"Private-Token": {token}}, err
	default:
		return http.Header{"Authorization": {"token " + token}}, err
	}
}

// DefaultBranch reads the repository in the host's API, which shows that the address and the token are good.
func (h *GitHost) DefaultBranch(ctx context.Context) (string, error) {
	header, err := h.header()
	if err != nil {
		return "", err
	}
	answer, err := h.ask(ctx, http.MethodGet, h.api, header, nil)
	if err != nil {
		return "", err
	}
	var repo struct {
		DefaultBranch string `json:"default_branch"`
	}
	if json.Unmarshal(answer, &repo) != nil || repo.DefaultBranch == "" {
		return "", errors.New("the Git host's answer names no default branch; check --commit-status-api, and the token's rights")
	}
	return repo.DefaultBranch, nil
}

func (h *GitHost) send(ctx context.Context, name string, s wire.CommitStatus) error {
	// GitHub refuses more than 140 characters, and any that needs four bytes.
	description := strings.Map(func(r rune) rune {
		if utf16.RuneLen(r) != 1 {
			return '?'
		}
		return r
	}, s.Description)
	body := statusBody{State: string(s.State), Context: name, Description: oneLine(description, 140)}
	header, err := h.header()
	if err != nil {
		return err
	}
	if h.kind == GitLab {
		words := map[wire.CommitState]string{wire.CommitPending: "running", wire.CommitSuccess: "success", wire.CommitFailure: "failed"}
		if body.State, body.Ref = words[s.State], h.branch; body.Ref == "" {
			if body.Ref, err = h.DefaultBranch(ctx); err != nil {
				return err
			}
		}
	}
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	err = h.post(ctx, h.api+"/statuses/"+url.PathEscape(s.Commit), header, data)
	// That is GitLab's answer to a state that the commit has already, as after a lost reply.
	refusal, ok := errors.AsType[*statusError](err)
	if ok && h.kind == GitLab && bytes.Contains(refusal.answer, []byte("Cannot transition status")) {
		return nil
	}
	return err
}
