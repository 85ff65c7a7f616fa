package presence

import (
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

// fakeKubelet hands over each registration, and leaves the rest to the test.
type fakeKubelet struct {
	pluginapi.UnimplementedRegistrationServer
	registrations chan *pluginapi.RegisterRequest
}

func (k fakeKubelet) Register(_ context.Context, request *pluginapi.RegisterRequest) (*pluginapi.Empty, error) {
	k.registrations <- request
	return &pluginapi.Empty{}, nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// watchDevice does what a kubelet does after a registration.
func watchDevice(t *testing.T, socket string) (*grpc.ClientConn, pluginapi.DevicePlugin_ListAndWatchClient) {
	t.Helper()
	conn, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	watch, err := pluginapi.NewDevicePluginClient(conn).ListAndWatch(t.Context(), &pluginapi.Empty{})
	must(t, err)
	list, err := watch.Recv()
	must(t, err)
	if len(list.Devices) != 1 || list.Devices[0].Health != pluginapi.Healthy {
		t.Fatalf("the devices are %v", list.Devices)
	}
	return conn, watch
}

func TestThePluginOutlastsAKubeletAndLeavesNoSocket(t *testing.T) {
	// A socket's path must be short, and a test's own folder has its name in it.
	t.Chdir(t.TempDir())
	const dir = "."
	must(t, os.WriteFile(ownSocket, []byte("as a killed agent leaves it"), 0o600))
	listener, err := net.Listen("unix", kubeletSocket)
	must(t, err)
	kubelet := fakeKubelet{registrations: make(chan *pluginapi.RegisterRequest)}
	server := grpc.NewServer()
	pluginapi.RegisterRegistrationServer(server, kubelet)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var running sync.WaitGroup
	running.Go(func() { Plugin{Dir: dir, Resource: "example.com/agent", Log: slog.New(slog.DiscardHandler)}.Run(ctx) })

	first := <-kubelet.registrations
	if first.ResourceName != "example.com/agent" {
		t.Errorf("it registers %q", first.ResourceName)
	}
	conn, _ := watchDevice(t, filepath.Join(dir, first.Endpoint))
	must(t, conn.Close())

	second := <-kubelet.registrations
	_, watch := watchDevice(t, filepath.Join(dir, second.Endpoint))
	stop()
	running.Wait()
	if _, err := watch.Recv(); err == nil {
		t.Error("the kubelet's watch goes on")
	}
	if _, err := os.Stat(ownSocket); err == nil {
		t.Error("the socket is still there")
	}
}
