package wire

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
		{NewMachine("redfish://192.0.2.1"+system, ""), NewMachine("idrac-virtualmedia+https://root:secret@192.0.2.1:443"+system+"/", ""), true},
		{NewMachine("redfish://BMC.example.com."+system, ""), NewMachine(" redfish+http://bmc.example.com:80//redfish/v1/systems/1", ""), true},
		{NewMachine("redfish://[2001:DB8:0::01]"+system, ""), NewMachine("redfish://[2001:db8::1]"+system, ""), true},
		{NewMachine("redfish://[::ffff:192.0.2.1]"+system, ""), NewMachine("redfish://192.0.2.1"+system, ""), true},
		{NewMachine("ipmi://192.0.2.1:623", ""), NewMachine("192.0.2.1", ""), true},
		{NewMachine("ipmi://192.0.2.1", ""), NewMachine("redfish://192.0.2.1"+system, ""), true},
		{NewMachine("redfish://192.0.2.1"+system, "B4-96-91-00-00-01"), NewMachine("redfish://192.0.2.2"+system, "b4:96:91:00:00:01"), true},
		{NewMachine("redfish://192.0.2.1"+system, ""), NewMachine("redfish://192.0.2.1/redfish/v1/Systems/2", ""), false},
		{NewMachine("ipmi://192.0.2.1:6230", ""), NewMachine("ipmi://192.0.2.1:6231", ""), false},
		{NewMachine("", "b4:96:91:00:00:01"), NewMachine("", "b4:96:91:00:00:02"), false},
		{NewMachine("", ""), NewMachine("", ""), false},
		{NewMachine("://", "b4:96"), NewMachine("://", "b4:96"), false},
	} {
		assert.Equal(t, c.same, c.a.Is(c.b), "%v and %v", c.a, c.b)
		assert.Equal(t, c.same, c.b.Is(c.a), "%v and %v", c.b, c.a)
		assert.NotContains(t, c.b.BMC, "secret")
	}
}
