package localuser

import (
	"encoding/binary"
	"net"
	"net/netip"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func admits(local, peer netip.AddrPort) (bool, error) {
	uid, err := ownerByNetlink(local, peer)
	if err != nil {
		// SELinux, seccomp or a missing kernel module can bar netlink. /proc lists every socket, which is slower.
		uid, err = ownerByProc(local, peer)
	}
	if err != nil {
		return false, err
	}
	users, err := ownNamespace()
	return err == nil && users.admits(uid), err
}

// socketID, diagRequest and diagAnswer are inet_diag_sockid, inet_diag_req_v2 and inet_diag_msg of sock_diag(7).
type socketID struct {
	SourcePort, DestinationPort [2]byte
	Source, Destination         [16]byte
	Interface                   uint32
	Cookie                      uint64
}

type diagRequest struct {
	Header                          unix.NlMsghdr
	Family, Protocol, Extensions, _ uint8
	States                          uint32
	ID                              socketID
}

type diagAnswer struct {
	Header                                     unix.NlMsghdr
	Family, State, Timer, Retransmits          uint8
	ID                                         socketID
	Expires, ReadQueue, WriteQueue, UID, Inode uint32
}

// ownerByNetlink asks for the one socket. A question about IPv4 also finds an IPv6 socket with mapped addresses.
func ownerByNetlink(local, peer netip.AddrPort) (uid uint32, err error) {
	const anyCookie = ^uint64(0)
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, ID: socketID{Cookie: anyCookie}}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if peer.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(request.ID.SourcePort[:], peer.Port())
	binary.BigEndian.PutUint16(request.ID.DestinationPort[:], local.Port())
	copy(request.ID.Source[:], peer.Addr().AsSlice())
	copy(request.ID.Destination[:], local.Addr().AsSlice())
	answer, err := askKernel(request)
	if err != nil {
		return 0, err
	}
	// With no such connection the kernel answers with whatever listens on the peer's port.
	// A socket that was closed has no inode, and may show root as its owner.
	if answer.Header.Type != unix.SOCK_DIAG_BY_FAMILY || answer.ID.DestinationPort != request.ID.DestinationPort || answer.Inode == 0 {
		return 0, errNoSocket
	}
	return answer.UID, nil
}

func askKernel(request diagRequest) (answer diagAnswer, err error) {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return answer, err
	}
	defer func() { _ = unix.Close(socket) }()
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return answer, err
	}
	// The kernel has answered by the time this returns.
	if err := unix.Sendto(socket, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return answer, err
	}
	message = make([]byte, binary.Size(answer))
	size, err := unix.Read(socket, message)
	if err == nil {
		_, err = binary.Decode(message[:size], binary.NativeEndian, &answer)
	}
	return answer, err
}

//nolint:staticcheck // procfs advises netlink, and this is for where netlink is barred.
func ownerByProc(local, peer netip.AddrPort) (uid uint32, err error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	sockets, err := proc.NetTCP()
	if err != nil {
		return 0, err
	}
	sockets6, _ := proc.NetTCP6() // A machine may have no IPv6.
	at := func(ip net.IP, port uint64) netip.AddrPort { return addrPort(&net.TCPAddr{IP: ip, Port: int(port)}) }
	for _, s := range append(sockets, sockets6...) {
		if s.Inode != 0 && at(s.LocalAddr, s.LocalPort) == peer && at(s.RemAddr, s.RemPort) == local {
			return uint32(s.UID), nil
		}
	}
	return 0, errNoSocket
}
