package machine

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOneMachineIsKnownHoweverItsAddressIsWritten(t *testing.T) {
	const system = "/redfish/v1/Systems/1"
	for _, c := range []struct {
		a, b Machine
		same bool
	}{
		{New("redfish://192.0.2.1"+system, ""), New("idrac-virtualmedia+https://root:secret@192.0.2.1:443"+system+"/", ""), true},
		{New("redfish://BMC.example.com."+system, ""), New(" redfish+http://bmc.example.com:80//redfish/v1/systems/1", ""), true},
		{New("redfish://[2001:DB8:0::01]"+system, ""), New("redfish://[2001:db8::1]"+system, ""), true},
		{New("redfish://[::ffff:192.0.2.1]"+system, ""), New("redfish://192.0.2.1"+system, ""), true},
		{New("ipmi://192.0.2.1:623", ""), New("192.0.2.1", ""), true},
		{New("ipmi://192.0.2.1", ""), New("redfish://192.0.2.1"+system, ""), true},
		{New("redfish://192.0.2.1"+system, "B4-96-91-00-00-01"), New("redfish://192.0.2.2"+system, "b4:96:91:00:00:01"), true},
		{New("redfish://192.0.2.1"+system, ""), New("redfish://192.0.2.1/redfish/v1/Systems/2", ""), false},
		{New("ipmi://192.0.2.1:6230", ""), New("ipmi://192.0.2.1:6231", ""), false},
		{New("", "b4:96:91:00:00:01"), New("", "b4:96:91:00:00:02"), false},
		{New("", ""), New("", ""), false},
		{New("://", "b4:96"), New("://", "b4:96"), false},
	} {
		assert.Equal(t, c.same, c.a.Is(c.b), "%v and %v", c.a, c.b)
		assert.Equal(t, c.same, c.b.Is(c.a), "%v and %v", c.b, c.a)
		assert.NotContains(t, c.b.BMC, "secret")
	}
}
