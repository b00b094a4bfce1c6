package harness

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/ztpflow/ztpflow/internal/child"
	"github.com/ztpflow/ztpflow/tests/need"
)

// GiteaRepo is the path of the one repository in Gitea's API.
const GiteaRepo = "/repos/ran/fleet"

const giteaUser, giteaPassword = "ran", "fake-gitea-password"

// giteaSettings keep Gitea on loopback, where it asks nothing of the outside. Tests in a container run as root.
const giteaSettings = `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = %[1]s
[server]
PROTOCOL = https
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]d
ROOT_URL = https://127.0.0.1:%[2]d/
LOCAL_ROOT_URL = https://127.0.0.1:%[2]d/
CERT_FILE = %[1]s/tls.crt
KEY_FILE = %[1]s/tls.key
OFFLINE_MODE = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = %[3]d
SSH_SERVER_HOST_KEYS = %[1]s/host.key
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 180000
[security]
INSTALL_LOCK = true
[oauth2]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 180
[log]
LEVEL = Warn
`

// Gitea is a real Git host with one private repository, which is empty at first.
type Gitea struct {
	// HTTPS and SSH are the repository's URLs.
	HTTPS, SSH string
	// CAFile, KeyFile and KnownHostsFile are for those URLs.
	CAFile, KeyFile, KnownHostsFile string

	url string
}

// StartGitea starts one for a test.
func StartGitea(t testing.TB) *Gitea {
	t.Helper()
	program, dir, port, sshPort := need.Program(t, "gitea"), t.TempDir(), freePort(t), freePort(t)
	in := func(name string) string { return filepath.Join(dir, name) }
	g := &Gitea{
		url: "https://" + child.Loopback(port), CAFile: in("tls.crt"), KeyFile: in("client.key"), KnownHostsFile: in("known_hosts"),
	}
	g.HTTPS, g.SSH = g.url+"/ran/fleet.git", "ssh://git@"+child.Loopback(sshPort)+"/ran/fleet.git"
	require.NoError(t, errAPICert)
	writeFile(t, g.CAFile, string(apiCert))
	writeFile(t, in("tls.key"), string(apiKey))
	writeFile(t, g.KnownHostsFile, knownhosts.Line([]string{child.Loopback(sshPort)}, writeSSHKey(t, in("host.key")))+"\n")
	writeFile(t, in("app.ini"), fmt.Sprintf(giteaSettings, dir, port, sshPort))

	env := []string{"HOME=" + dir, "GITEA_WORK_DIR=" + dir}
	server := Launch(t, env, program, "--config", in("app.ini"), "web")
	server.Await(t, "Gitea", func() error { return answersOK(g.url + "/api/healthz") })
	Run(t, env, program, "--config", in("app.ini"), "admin", "user", "create", "--username", giteaUser, "--password", giteaPassword,
		"--email", "ran@example.com", "--must-change-password=false").OK(t)
	g.Call(t, "POST /user/repos", `{"name": "fleet", "private": true, "default_branch": "main"}`).Is(t, http.StatusCreated)
	key := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(writeSSHKey(t, g.KeyFile))))
	g.Call(t, "POST "+GiteaRepo+"/keys", fmt.Sprintf(`{"title": "ztpflow", "read_only": true, "key": %q}`, key)).Is(t, http.StatusCreated)
	return g
}

func writeSSHKey(t testing.TB, path string) ssh.PublicKey {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	writeFile(t, path, string(pem.EncodeToMemory(block)))
	public, err := ssh.NewPublicKey(key.Public())
	require.NoError(t, err)
	return public
}

// Call sends JSON to Gitea's API, as the repository's owner. The target is such as "GET /user".
func (g *Gitea) Call(t testing.TB, target, body string) Answer {
	t.Helper()
	method, path, _ := strings.Cut(target, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, g.url+"/api/v1"+path, strings.NewReader(body))
	require.NoError(t, err)
	request.SetBasicAuth(giteaUser, giteaPassword)
	request.Header.Set("Content-Type", "application/json")
	response, err := httpClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return Answer{response.StatusCode, string(data)}
}

// IssueToken writes a new token, with the scope that the manual asks for, to a file.
func (g *Gitea) IssueToken(t testing.TB, name, file string) {
	t.Helper()
	answer := g.Call(t, "POST /users/ran/tokens", fmt.Sprintf(`{"name": %q, "scopes": ["write:repository"]}`, name))
	writeFile(t, file, Decode[struct{ SHA1 string }](t, answer.Is(t, http.StatusCreated).Body).SHA1+"\n")
}

// Git runs a command of git that takes the repository's URL, such as push, in a working copy.
func (g *Gitea) Git(t testing.TB, r *Repo, command string, args ...string) {
	t.Helper()
	url := strings.Replace(g.HTTPS, "//", "//"+giteaUser+":"+giteaPassword+"@", 1)
	r.Git(t, append([]string{"-c", "http.sslCAInfo=" + g.CAFile, command, url}, args...)...)
}
