package localuser

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// userNamespace says what user ids mean to this process.
type userNamespace struct {
	self uint32
	// nested is true if some users of the machine have no id here. They all show as overflow, the machine's root too.
	nested   bool
	overflow uint32
	// overflowMapped is true if a user in here can have that id as well.
	overflowMapped bool
	// ownsNetwork is true if loopback is the namespace's own, so that only a privileged outsider can use it.
	ownsNetwork bool
	inPod       bool
}

func (n userNamespace) admits(uid uint32) bool {
	if n.nested && uid == n.overflow {
		// That is how the container runtime shows when it forwards a port into a pod with hostUsers: false.
		// Outside a pod it could as well be the user nobody of a container that many people log in to.
		return n.ownsNetwork && (n.inPod || !n.overflowMapped)
	}
	return uid == n.self || uid == 0
}

var known struct {
	sync.Mutex
	users *userNamespace
}

// ownNamespace keeps what it has read, and never a failure.
func ownNamespace() (userNamespace, error) {
	known.Lock()
	defer known.Unlock()
	if known.users == nil {
		users, err := readNamespace()
		if err != nil {
			return users, err
		}
		known.users = &users
	}
	return *known.users, nil
}

func readNamespace() (userNamespace, error) {
	n := userNamespace{self: uint32(os.Geteuid()), inPod: os.Getenv("KUBERNETES_SERVICE_HOST") != ""}
	ranges, err := os.ReadFile("/proc/self/uid_map")
	if errors.Is(err, fs.ErrNotExist) {
		// A kernel with no user namespaces has no such file.
		_, err = os.Stat("/proc/self")
		return n, err
	}
	if err != nil || strings.Join(strings.Fields(string(ranges)), " ") == fmt.Sprint("0 0 ", uint32(math.MaxUint32)) {
		return n, err
	}
	overflow, err := os.ReadFile("/proc/sys/kernel/overflowuid")
	if err == nil {
		_, err = fmt.Sscan(string(overflow), &n.overflow)
	}
	for line := range strings.Lines(string(ranges)) {
		var first, outside, count uint32
		_, unreadable := fmt.Sscan(line, &first, &outside, &count)
		err = errors.Join(err, unreadable)
		n.overflowMapped = n.overflowMapped || n.overflow >= first && n.overflow-first < count
	}
	n.nested, n.ownsNetwork = true, ownsNetwork()
	return n, err
}

// ownsNetwork relies on the kernel's refusal to name an owner that lies outside the caller's user namespace.
func ownsNetwork() bool {
	network, err := unix.Open("/proc/self/ns/net", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(network) }()
	owner, err := unix.IoctlRetInt(network, unix.NS_GET_USERNS)
	return err == nil && unix.Close(owner) == nil
}
