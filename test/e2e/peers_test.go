package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"gleaner.dev/gleaner/test/rig"
)

// survives checks that the agent's container has never been killed, and that its memory has not come
// near the limit that the manifest gives it.
func survives(r *rig.Rig, agent *rig.Agent, what string) {
	r.Helper()
	pod := agent.Pod.Object()
	if status := pod.Status.ContainerStatuses[0]; status.RestartCount > 0 || status.State.Running == nil {
		r.Fatalf("after %s the agent is %v, and was %v", what, &status.State, &status.LastTerminationState)
	}
	var peak int64
	text := r.Sh(`sed -n 's/^VmHWM://p' /proc/$(head -n 1 "$1/cgroup.procs")/status`,
		agent.Pod.State().Containers["gleaner"].Dir)
	_, err := fmt.Sscan(text, &peak)
	r.Must(err)
	limit := pod.Spec.Containers[0].Resources.Limits.Memory().Value()
	r.Logf("after %s the agent's peak is %d MiB of %d", what, peak>>10, limit>>20)
	expect(r, peak<<10 < limit/3, "that is over a third of its limit")
}

// crowd keeps that many clients connected, which send a text and then wait. Each comes back when the
// agent hangs up. They come from the node's address, as the kubelet's probes do.
func crowd(r *rig.Rig, address string, clients int, text string) (stop func()) {
	ctx, cancel := context.WithCancel(r.Ctx)
	var running sync.WaitGroup
	var arrived atomic.Int64
	request := []byte(text)
	for range clients {
		running.Go(func() {
			for arrive := sync.OnceFunc(func() { arrived.Add(1) }); ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
				conn, err := r.Dial(ctx, "tcp", address)
				if err != nil {
					continue
				}
				keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
				_, _ = conn.Write(request) // The agent does well to hang up.
				arrive()
				_, _ = io.Copy(io.Discard, conn)
				keep()
				_ = conn.Close()
			}
		})
	}
	stop = func() { cancel(); running.Wait() }
	r.Cleanup(stop)
	r.Eventually("all clients have come", func() error {
		return rig.Want(arrived.Load() == int64(clients), "%d have", arrived.Load())
	})
	return stop
}

func slowClients(r *rig.Rig) {
	const start = "GET /metrics HTTP/1.1\r\nHost: agent\r\n"
	var manyHeaders strings.Builder
	for i := 0; manyHeaders.Len() < 8000; i++ {
		fmt.Fprintf(&manyHeaders, "%x:\n", i)
	}
	agent := r.Deploy()
	survives(r, agent, "its start")
	pod := agent.Pod.Object()
	probeTimeout := time.Duration(pod.Spec.Containers[0].LivenessProbe.TimeoutSeconds) * time.Second
	for _, c := range []struct {
		what, text string
		clients    int
	}{
		{"bodies that never come", start + "Content-Length: 100\r\n\r\n", 50},
		{"unfinished headers of 900 kB", start + "A: " + strings.Repeat("a", 900e3), 250},
		{"unfinished headers within the limits", start + strings.Repeat("A: "+strings.Repeat("a", 70)+"\r\n", 90), 400},
		{"unfinished lists of small headers", start + manyHeaders.String(), 250},
	} {
		stop := crowd(r, net.JoinHostPort(pod.Status.PodIP, "9753"), c.clients, c.text)
		for range 3 {
			for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
				began := time.Now()
				code, _, err := agent.Get(path)
				expect(r, code == 200 && time.Since(began) < probeTimeout,
					"beside %s, %s gives %d after %v (error: %v)", c.what, path, code, time.Since(began), err)
			}
		}
		stop()
		survives(r, agent, c.what)
	}
}

// badProxy answers writes below /cgi-bin/flood with an error of 200 MiB, and below /cgi-bin/login with a form.
const badProxy = `mkdir -p /tmp/cgi-bin; cd /tmp/cgi-bin
cat >flood <<'END'
#!/bin/sh
cat >/dev/null
printf 'HTTP/1.1 500 Internal Server Error\r\nContent-Type: text/plain\r\n\r\n'
head -c 209715200 /dev/zero
END
cat >login <<'END'
#!/bin/sh
cat >/dev/null
printf 'HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<form>Sign in</form>'
END
chmod +x flood login
httpd -p 8086 -h /tmp
trap exit TERM; sleep 3600 & wait`

// behindBadProxy runs the DaemonSet with its InfluxDB at a path of badProxy, until the first flush is over.
func behindBadProxy(path, cause string) func(*rig.Rig) {
	return func(r *rig.Rig) {
		proxy := r.Start(rig.NewPod("proxy").With(func(s rig.Spec) { s.Main().Command = []string{"sh", "-ec", badProxy} }))
		address := net.JoinHostPort(proxy.Object().Status.PodIP, "8086")
		r.Eventually("the proxy listens", func() error {
			conn, err := r.Dial(r.Ctx, "tcp", address)
			if err != nil {
				return err
			}
			return conn.Close()
		})
		old := r.Deploy().Pod
		r.Cleanup(r.Undeploy)
		r.Kube("-n", rig.AgentNamespace, "set", "env", "daemonset/gleaner",
			"GLEANER_INFLUX_URL=http://"+address+"/cgi-bin/"+path)
		r.Eventually("the old agent is gone", old.Gone)
		agent := r.Deployed()

		r.Eventually("the first flush is over", func() error {
			status := agent.Pod.Object().Status.ContainerStatuses[0]
			metrics, _ := agent.Scrape() // One that was killed does not answer.
			over := status.RestartCount > 0 || metrics["gleaner_influx_written_points_total"] > 0 ||
				agent.Said("cannot write to InfluxDB") > 0
			return rig.Want(over, "it has said:\n%s", agent.Log())
		})
		survives(r, agent, "the "+path)
		metrics := agent.Metrics()
		expect(r, metrics.Of("influx_written_points_total")+metrics.Of("influx_dropped_points_total") == 0,
			"points count as written or are lost: %v", metrics)
		expect(r, agent.Said(cause) == 1 && len(agent.Log()) < 10e3, "want %q in a short log:\n%.10000s", cause, agent.Log())
	}
}
