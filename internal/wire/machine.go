package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"net"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
)

// Machine is known by its BMC or by its boot MAC address, both normalised. Either may be empty.
type Machine struct {
	// BMC is "host:port/system", with no driver, no credentials and no default port.
	BMC string `json:"bmc,omitempty"`
	MAC string `json:"mac,omitempty"`
}

// NewMachine returns the machine behind two addresses as users write them. An address that cannot be read names none.
func NewMachine(bmcAddress, macAddress string) Machine {
	m := Machine{BMC: normalBMC(strings.TrimSpace(bmcAddress))}
	if mac, err := net.ParseMAC(strings.TrimSpace(macAddress)); err == nil {
		m.MAC = mac.String()
	}
	return m
}

func normalBMC(address string) string {
	if !strings.Contains(address, "://") {
		address = "//" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return ""
	}
	host, port := strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), u.Port()
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.Unmap().String()
	}
	// One BMC answers HTTP, HTTPS and IPMI.
	if port == "80" || port == "443" || port == "623" {
		port = ""
	}
	return net.JoinHostPort(host, port) + strings.TrimSuffix(path.Clean("/"+strings.ToLower(u.Path)), "/")
}

// Keys are what an index files the machine under.
func (m Machine) Keys() []string {
	endpoint, _, hasSystem := strings.Cut(m.BMC, "/")
	if hasSystem {
		return present(m.MAC, m.BMC, endpoint+"/*")
	}
	return present(m.MAC, m.BMC)
}

// Lookups find, among Keys, every machine that is the same as this one. A BMC may serve several
// systems, and an address that names none, as IPMI's does, may be any of them.
func (m Machine) Lookups() []string {
	endpoint, _, hasSystem := strings.Cut(m.BMC, "/")
	if hasSystem || endpoint == "" {
		return present(m.MAC, m.BMC, endpoint)
	}
	return present(m.MAC, m.BMC, endpoint+"/*")
}

func present(keys ...string) []string {
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
}

// Is reports whether both are the same machine.
func (m Machine) Is(other Machine) bool {
	keys := other.Keys()
	return slices.ContainsFunc(m.Lookups(), func(key string) bool { return slices.Contains(keys, key) })
}

// Shares names the address by which two machines are the same. It quotes none, since a BMC's may be sensitive.
func (m Machine) Shares(other Machine) string {
	if m.MAC != "" && m.MAC == other.MAC {
		return "MAC address"
	}
	return "BMC"
}

// Beyond returns the addresses that other does not have.
func (m Machine) Beyond(other Machine) Machine {
	if m.BMC == other.BMC {
		m.BMC = ""
	}
	if m.MAC == other.MAC {
		m.MAC = ""
	}
	return m
}

// Hashes returns what stands for Keys or Lookups wherever an address must not show, as in a history.
func Hashes(keys ...string) []string {
	hashes := make([]string, len(keys))
	for i, key := range keys {
		sum := sha256.Sum256([]byte(key))
		hashes[i] = hex.EncodeToString(sum[:8])
	}
	return hashes
}

// MachineHolder has a machine on some hub: it is a host, or else a unit whose ledger claims the machine.
type MachineHolder struct {
	Owner
	Host contract.ObjectRef `json:"host,omitzero"`
	// Hash is the one of the machine's Keys that was asked for.
	Hash string `json:"hash"`
	// LeftRunning is true if the unit no longer wants the machine, which may still run its cluster.
	LeftRunning bool `json:"leftRunning,omitempty"`
}
