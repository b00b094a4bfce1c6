package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ztpflow/ztpflow/internal/term"
)

// newLog logs one line for each entry. The level is one that --log-level has accepted.
func newLog(w io.Writer, level string) *zap.Logger {
	least, _ := zapcore.ParseLevel(level)
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime = zapcore.RFC3339TimeEncoder
	encoding.EncodeLevel = zapcore.CapitalLevelEncoder
	encoding.EncodeDuration = zapcore.StringDurationEncoder
	encoding.ConsoleSeparator = " "
	return zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(encoding), zapcore.Lock(zapcore.AddSync(lineWriter{w})), least))
}

// lineWriter keeps each entry on one line and free of terminal escapes.
type lineWriter struct{ io.Writer }

func (w lineWriter) Write(entry []byte) (int, error) {
	_, err := io.WriteString(w.Writer, term.Clean(strings.TrimSuffix(string(entry), "\n"))+"\n")
	return len(entry), err
}

// sdkLog is the logger of Temporal's SDK, and so of the workflows.
type sdkLog struct {
	log *zap.Logger
	// life ends when the server stops, which fails every wait and is no news.
	life context.Context
}

func (l sdkLog) Debug(message string, pairs ...any) { l.write(zap.DebugLevel, message, pairs) }
func (l sdkLog) Info(message string, pairs ...any)  { l.write(zap.InfoLevel, message, pairs) }
func (l sdkLog) Warn(message string, pairs ...any)  { l.write(zap.WarnLevel, message, pairs) }
func (l sdkLog) Error(message string, pairs ...any) { l.write(zap.ErrorLevel, message, pairs) }

func (l sdkLog) write(level zapcore.Level, message string, pairs []any) {
	has := func(key string) bool { return slices.ContainsFunc(pairs, func(value any) bool { return value == key }) }
	failed := slices.ContainsFunc(pairs, isError)
	switch {
	case failed && l.life.Err() != nil:
		level = zap.DebugLevel
	case level == zap.InfoLevel && !failed && !has("WorkflowID"):
		// Such as a poller that starts.
		level = zap.DebugLevel
	case level == zap.ErrorLevel && has("ActivityType") && has("Error"):
		// The workflow tries again, or says so in its status.
		level, message = zap.WarnLevel, "a step failed"
		if slices.ContainsFunc(pairs, isCancellation) {
			level = zap.DebugLevel
		}
	}
	if entry := l.log.Check(level, message); entry != nil {
		entry.Write(sdkFields(pairs)...)
	}
}

func isError(value any) bool {
	_, ok := value.(error)
	return ok
}

func isCancellation(value any) bool {
	err, _ := value.(error)
	return errors.Is(err, context.Canceled)
}

// sdkFields drops what the SDK puts on every line, and names a workflow as our own lines do:
// "site/oslo-12" becomes the field site.
func sdkFields(pairs []any) []zap.Field {
	var fields []zap.Field
	add := func(field zap.Field) {
		if !slices.ContainsFunc(fields, func(f zap.Field) bool { return f.Key == field.Key }) {
			fields = append(fields, field)
		}
	}
	for i := 0; i+1 < len(pairs); i += 2 {
		key, value := fmt.Sprint(pairs[i]), fmt.Sprint(pairs[i+1])
		switch kind, name, ours := strings.Cut(value, "/"); {
		case value == "", key == "Attempt" && value == "1":
		case slices.Contains([]string{"Namespace", "TaskQueue", "WorkerID", "WorkflowType", "RunID"}, key):
		case key == "WorkflowID" && ours:
			add(zap.String(kind, name))
		case key == "Error":
			add(zap.String("error", value))
		default:
			add(zap.Any(key, pairs[i+1]))
		}
	}
	return fields
}
