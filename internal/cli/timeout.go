package cli

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// deadline is a --timeout that can be lifted, once a watch has begun.
type deadline struct {
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, *deadline, error) {
	if timeout < 0 {
		return nil, nil, fmt.Errorf("--timeout: %v is negative: use 0 to wait for ever", timeout)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	p := &deadline{cancel: cancel}
	if timeout > 0 {
		p.timer = time.AfterFunc(timeout, func() { cancel(fmt.Errorf("gave up after %v", timeout)) })
	}
	return ctx, p, nil
}

func (p *deadline) lift() {
	if p.timer != nil {
		p.timer.Stop()
	}
}

func (p *deadline) end() {
	p.lift()
	p.cancel(nil)
}

// explainPodsError adds the fix to the error of a request.
func explainPodsError(ctx context.Context, err error, ifForbidden string) error {
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("the API server has not answered: %w; see --timeout", context.Cause(ctx))
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; %s", err, ifForbidden)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%w; log in to the cluster again", err)
	}
	return fmt.Errorf("%w; check --kubeconfig and --context", err)
}
