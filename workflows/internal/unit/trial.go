package unit

import (
	"encoding/json"

	"github.com/ztpflow/ztpflow/internal/wire"
)

// judgeTrial answers a dry run by the very checks that the command would meet.
func (u *Unit) judgeTrial(trial wire.Trial) (wire.Judged, error) {
	judged := wire.Judged{Claim: u.Claim(), Revision: u.Desired.Revision, Version: u.Shown.Version}
	payload, err := json.Marshal(trial.Command)
	if refusal := u.Inbox.Check(trial.Name, payload); refusal != nil {
		judged.Refusal = refusal.Error()
	}
	return judged, err
}
