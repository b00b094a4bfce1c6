package render

import (
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

var macAddress = regexp.MustCompile(`^[0-9A-Fa-f]{2}(:[0-9A-Fa-f]{2}){5}$`)

// IsMAC tells whether text is a MAC address as the hub wants it.
func IsMAC(text string) bool { return macAddress.MatchString(text) }

// MACFix says how to write a MAC address.
const MACFix = "write six pairs of hex digits with colons between them"

// CheckMAC warns of each field that holds text other than a MAC address.
func CheckMAC(r *yamldoc.Report, fields ...yamldoc.Field) {
	for _, f := range fields {
		if text := f.Text(); text != "" && !IsMAC(text) {
			r.Warn(f.Place, yamldoc.Quote(text)+" is not a MAC address", MACFix)
		}
	}
}

// CheckCIDR warns of each field that holds text other than a network's address.
func CheckCIDR(r *yamldoc.Report, fields ...yamldoc.Field) {
	for _, f := range fields {
		switch network, err := netip.ParsePrefix(f.Text()); {
		case f.Text() == "":
		case err != nil:
			r.Warn(f.Place, yamldoc.Quote(f.Text())+" is not a CIDR", "write it like 192.0.2.0/24 or 2001:db8::/64")
		case network != network.Masked():
			r.Warn(f.Place, yamldoc.Quote(f.Text())+" is a host's address, not a network's CIDR", "write "+network.Masked().String())
		}
	}
}

// CheckIP warns of each field that holds text other than an IP address.
func CheckIP(r *yamldoc.Report, fields ...yamldoc.Field) {
	for _, f := range fields {
		if _, err := netip.ParseAddr(f.Text()); err != nil && f.Text() != "" {
			r.Warn(f.Place, yamldoc.Quote(f.Text())+" is not an IP address", "write it like 192.0.2.5 or 2001:db8::5")
		}
	}
}

// bmcSchemes are the drivers of the bare metal operator. Most also take +http or +https.
var bmcSchemes = []string{
	"ibmc", "idrac", "idrac-redfish", "idrac-virtualmedia", "ilo4", "ilo4-virtualmedia", "ilo5", "ilo5-redfish",
	"ilo5-virtualmedia", "ipmi", "irmc", "libvirt", "redfish", "redfish-uefihttp", "redfish-virtualmedia",
}

// CheckBMC warns of a field that holds text other than a BMC's address. It does not quote the
// address, which may have a password in it.
func CheckBMC(r *yamldoc.Report, f yamldoc.Field) {
	const example = "write it like redfish-virtualmedia://192.0.2.1/redfish/v1/Systems/1, with an IPv6 address in brackets"
	address := f.Text()
	if address == "" {
		return
	}
	if !strings.Contains(address, "://") {
		address = "ipmi://" + address
	}
	u, err := url.Parse(address)
	if err != nil || !validHost(u) || (u.Scheme == "ipmi" && len(u.Path) > 1) {
		r.Warn(f.Place, "the value is not a BMC address", example)
		return
	}
	if driver, _, _ := strings.Cut(u.Scheme, "+"); !slices.Contains(bmcSchemes, driver) {
		r.Warn(f.Place, "the BMC address has the unknown driver "+yamldoc.Quote(driver), yamldoc.Suggest(driver, bmcSchemes, example))
	}
	if u.User != nil {
		r.Warn(f.Place, "the BMC address has credentials in it", "move them to the Secret that bmcCredentialsName names")
	}
}

func validHost(u *url.URL) bool {
	host := u.Hostname()
	if strings.Contains(host, ":") {
		return strings.HasPrefix(u.Host, "[")
	}
	if strings.Trim(host, "0123456789.") == "" {
		return net.ParseIP(host) != nil
	}
	return true
}

// CheckClusterName warns of a name that the hub would refuse for a cluster's namespace.
func CheckClusterName(r *yamldoc.Report, f yamldoc.Field) {
	if text := f.Text(); text != "" && len(validation.IsDNS1123Label(text)) > 0 {
		cause := yamldoc.Quote(text) + " cannot be a namespace's name, so the hub will refuse it"
		warning := f.Warning(cause, "use up to 63 lower-case letters, digits and '-'")
		warning.Mistake = BadName(text)
		r.Add(warning)
	}
}

// BadName is the Mistake of all that follows from a name that the hub would refuse.
func BadName(name string) string { return "the name " + name }
