package rolloutfile

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

func TestNeitherAFileNorACommitConfirmsAMove(t *testing.T) {
	t.Parallel()
	file := func(spec string) []byte {
		return []byte("{apiVersion: ztpflow.io/v1, kind: Rollout, metadata: {name: drain}, " +
			"spec: {sites: [a], maxConcurrency: 1, " + spec + "}}")
	}
	request, problems := Parse("f", file("move: {to: south}"))
	require.Empty(t, problems)
	require.NotEmpty(t, request.Unconfirmed())
	for spec, want := range map[string]string{
		"move: {to: south}, confirm: drain": "cannot confirm", "move: {stepTimeout: 1m}": "must name the hub",
		"move: {to: south, stepTimeout: soon}": "not a duration", "move: {to: south}, policies: [p]": "goes with no",
	} {
		_, problems := Parse("f", file(spec))
		require.Contains(t, fmt.Sprint(problems), want)
	}
	docs, _ := yamldoc.Parse("f", file("move: {to: south}"))
	require.Contains(t, fmt.Sprint(Read(docs[0]).Problems), "a commit cannot move sites")
}
