package cli

import "github.com/spf13/cobra"

// annotationAbandon marks a command that changes nothing, and whose work cannot be cancelled.
const annotationAbandon = "ztpflow.io/abandon-on-signal"

// abandonOnSignal makes a signal end a command at once, in the middle of its work.
func abandonOnSignal(cmd *cobra.Command) {
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	cmd.Annotations[annotationAbandon] = "true"
}

// runAction runs a command's action. One that is abandoned ends with the process.
func runAction(cmd *cobra.Command, action func() error) error {
	if cmd.Annotations[annotationAbandon] == "" {
		return action()
	}
	ctx, done := cmd.Context(), make(chan error, 1)
	go func() { done <- action() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
