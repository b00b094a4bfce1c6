package api

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestASessionOpensOnlyWithTheKeyAndInTime(t *testing.T) {
	const token, approvalKey, otherKey = "token-of-view", "a key of the tests, long enough too", "another key of the tests, as long"
	now := time.Now()
	session := newSessions([]string{approvalKey}).begin(token, now)
	replica := newSessions([]string{otherKey, approvalKey})
	require.Equal(t, token, replica.token(session, now.Add(sessionLife-time.Second)))
	require.Empty(t, replica.token(session, now.Add(sessionLife)))
	require.Empty(t, newSessions([]string{otherKey}).token(session, now))
	require.Empty(t, newSessions(nil).token(newSessions(nil).begin(token, now), now), "no key is not a key that all know")
	for _, broken := range []string{"", token, "%", session[:8], session[4:], session + "AAAA"} {
		require.Empty(t, replica.token(broken, now), broken)
	}
}

func TestEveryTokenThatSignsInFitsACookie(t *testing.T) {
	require.Less(t, len(sessionCookie+"="+newSessions(nil).begin(strings.Repeat("x", maxSessionToken), time.Now())), 4096)
}
