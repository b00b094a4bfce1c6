package auth

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
)

// ApprovalField is the key under which any command's payload carries its approval.
const ApprovalField = "approval"

// Terms are what an approval is good for.
type Terms struct {
	Workflow string `json:"workflow"`
	Command  string `json:"command"`
	// Payload is a digest of the payload, apart from who asks and why.
	Payload string `json:"payload"`
	// Target is a digest of what a destructive command would hit.
	Target string `json:"target,omitempty"`
}

// TermsFor returns the terms of a command that deletes nothing. The payload is a struct of the contract.
func TermsFor[Payload any](workflow, command string, payload Payload) Terms {
	// The contract's structs always encode, as objects.
	var fields map[string]json.RawMessage
	data, _ := json.Marshal(payload)
	_ = json.Unmarshal(data, &fields)
	delete(fields, "by")
	delete(fields, "reason")
	// A rollout's request has a switch of that name, which is one of its terms.
	if bytes.HasPrefix(fields[ApprovalField], []byte(`"`)) {
		delete(fields, ApprovalField)
	}
	data, _ = json.Marshal(fields)
	return Terms{Workflow: workflow, Command: command, Payload: digest(data)}
}

// TermsForDestructive returns the terms of a destructive command. They hold only for the unit's
// present provisioning and, for a prune or an accept, only for what it holds back now.
func TermsForDestructive(unit contract.Status, command string, payload contract.Command) Terms {
	if payload.Mode == contract.ModeDelete {
		payload.Mode = ""
	}
	payload.Finalizers = slices.Sorted(slices.Values(payload.Finalizers))
	payload.Replaces = slices.Sorted(slices.Values(payload.Replaces))
	target := []string{unit.Incarnation}
	if command == contract.CommandAccept {
		target = append(append(target, unit.Digest), unit.Unaccepted...)
	}
	if payload.Mode == contract.ModePrune {
		target = append(append(target, unit.Held...), fmt.Sprint(unit.Dropped))
	}
	terms := TermsFor(unit.String(), command, payload)
	terms.Target = digest(fmt.Appendf(nil, "%q", target))
	return terms
}

func (t Terms) cover(asked Terms) error {
	switch {
	case t.Workflow != asked.Workflow || t.Command != asked.Command:
		return fmt.Errorf("the approval is for %s of %s, and not for %s of %s", t.Command, t.Workflow, asked.Command, asked.Workflow)
	case t.Payload != asked.Payload:
		return errors.New("the approval is for another mode, node, list of finalizers or request; send the payload that came with it")
	case t.Target != asked.Target:
		return errors.New("since the approval was issued, the unit has been provisioned anew, " +
			"or what it holds back has changed; look at it again, and get a new one")
	default:
		return nil
	}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}
