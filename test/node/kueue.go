package node

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"gleaner.dev/gleaner/hack/tools"
)

const (
	kueueWebhookURL = "https://127.0.0.1:9443"
	kueueReadyURL   = "http://127.0.0.1:8081/readyz"
	// kueueCertificates is where Kueue looks for those of its metrics. It serves its webhooks with the same.
	kueueCertificates = "/etc/kueue/metrics/certs"

	// kueueOnNode is added to each configuration. Kueue runs beside the API server, with the node's certificate.
	kueueOnNode = `
health: {healthProbeBindAddress: "127.0.0.1:8081"}
metrics: {bindAddress: "0"}
webhook: {host: 127.0.0.1, port: 9443, certDir: ` + kueueCertificates + `}
leaderElection: {leaderElect: false}
internalCertManagement: {enable: false}
featureGates: {VisibilityOnDemand: false}
`
)

// webhookService matches a webhook's reference to Kueue's Service, which nothing routes to on a test node.
var webhookService = regexp.MustCompile(`service:\n +name: webhook-service\n +namespace: system\n +path: (\S+)`)

// StartKueue installs Kueue's CRDs and webhooks, and starts it with the text of a Configuration. If it runs already it
// is restarted. The webhooks stay until the node ends, and no pod can be created while Kueue is stopped.
func (n *Node) StartKueue(ctx context.Context, config string) error {
	installed, err := n.cache.Install(ctx, tools.Kueue)
	if err != nil {
		return err
	}
	if err := n.link("bin", tools.Kueue, installed); err != nil {
		return err
	}
	if err := n.writeKueueFiles(ctx, config); err != nil {
		return err
	}
	components := filepath.Join(installed.Root(), "components")
	if _, err := n.Kubectl(ctx, "", "apply", "--server-side", "-f",
		filepath.Join(components, "crd", "bases")); err != nil {
		return fmt.Errorf("apply Kueue's CRDs: %w", err)
	}
	if _, err := n.Kubectl(ctx, "", "wait", "--for=condition=Established", "crd", "--all"); err != nil {
		return fmt.Errorf("wait for Kueue's CRDs: %w", err)
	}
	if err := n.Service(Kueue).Restart(ctx); err != nil {
		return err
	}
	return n.applyKueueWebhooks(ctx, filepath.Join(components, "webhook", "manifests.yaml"))
}

func (n *Node) writeKueueFiles(ctx context.Context, config string) error {
	for from, to := range map[string]string{"server.crt": "tls.crt", "server.key": "tls.key"} {
		text, err := n.control.ReadFile(ctx, onNode(from))
		if err != nil {
			return err
		}
		if err := n.control.WriteFile(ctx, filepath.Join(kueueCertificates, to), text, 0o600); err != nil {
			return err
		}
	}
	return n.control.WriteFile(ctx, onNode("kueue.yaml"), []byte(config+kueueOnNode), 0o644)
}

func (n *Node) applyKueueWebhooks(ctx context.Context, path string) error {
	manifest, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	byURL := "url: " + kueueWebhookURL + "$1\n    caBundle: " + base64.StdEncoding.EncodeToString(n.Config.CAData)
	if _, err := n.Kubectl(ctx, webhookService.ReplaceAllString(string(manifest), byURL), "apply", "--server-side", "-f",
		"-"); err != nil {
		return fmt.Errorf("apply Kueue's webhooks: %w", err)
	}
	return nil
}
