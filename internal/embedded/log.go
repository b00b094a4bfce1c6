package embedded

import (
	"cmp"
	"time"

	"go.temporal.io/server/common/log"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// newLogger passes on Temporal's errors, each at most once a minute. At debug level it passes on all but Temporal's
// own debug lines. mute drops the errors with which Temporal's services notice each other stopping.
func newLogger(base *zap.Logger) (logger log.Logger, mute func()) {
	base = cmp.Or(base, zap.NewNop()).Named("temporal")
	if base.Core().Enabled(zap.DebugLevel) {
		return log.NewZapLogger(base.WithOptions(zap.IncreaseLevel(zap.InfoLevel))), func() {}
	}
	least := zap.NewAtomicLevelAt(zap.ErrorLevel)
	quiet := zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		// This fails only for a logger that would drop the errors anyway.
		if errorsOnly, err := zapcore.NewIncreaseLevelCore(core, least); err == nil {
			core = errorsOnly
		}
		return zapcore.NewSamplerWithOptions(core, time.Minute, 1, 0)
	})
	return log.NewZapLogger(base.WithOptions(quiet)), func() { least.SetLevel(zap.DPanicLevel) }
}
