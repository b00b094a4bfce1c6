package auth

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Loopback reports whether a host, with or without a port, can only mean this machine.
// It resolves no name, since whoever owns a name can point it here.
func Loopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if strings.EqualFold(host, "localhost") {
		return true
	}
	ip, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil && ip.IsLoopback()
}

// CheckHost refuses a request that a web page sent here by DNS rebinding.
func CheckHost(r *http.Request) error {
	if !Loopback(r.Host) {
		return errors.New("this server answers only to localhost and to loopback addresses; use one in the URL, if need be by a tunnel")
	}
	return nil
}

// CheckOrigin refuses a request that a browser sent on behalf of another site.
func CheckOrigin(r *http.Request) error {
	refusal := errors.New("requests from other web sites are refused; use the ztpflow command, or curl")
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin":
		// No page can set this header, and it holds behind a proxy that rewrites Host.
		return nil
	case "", "none":
	default:
		return refusal
	}
	if origin := r.Header.Get("Origin"); origin != "" {
		if u, err := url.Parse(origin); err != nil || !strings.EqualFold(u.Host, r.Host) {
			return refusal
		}
	}
	return nil
}
