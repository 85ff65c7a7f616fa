package presence

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

const (
	ownSocket     = "gleaner.sock"
	kubeletSocket = "kubelet.sock"
	// connectTimeout outlasts the 10 s that the kubelet gives itself to connect to a plugin that registers.
	connectTimeout = 15 * time.Second
	retryEvery     = time.Second
	// failuresBeforeWarning outlasts a restart of the kubelet, which is away for a few attempts.
	failuresBeforeWarning = 30
)

// Plugin is the agent as the kubelet's device plugin.
type Plugin struct {
	// Dir is the kubelet's folder for device plugins.
	Dir      string
	Resource corev1.ResourceName
	Log      *slog.Logger
}

// Run keeps the plugin registered, through restarts of the kubelet, until ctx ends. Only the agent that holds the node
// may call it.
func (p Plugin) Run(ctx context.Context) {
	failures := 0
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := p.serve(ctx)
		if err == nil || ctx.Err() != nil {
			failures = 0
			return
		}
		failures++
		if failures == failuresBeforeWarning {
			p.Log.Warn("cannot register with the kubelet, so the node takes no placed pods; "+
				"is --device-plugin-dir the kubelet's?", "error", err)
		}
	}, retryEvery)
}

// serve registers the plugin, and returns when the kubelet's connection to it ends.
func (p Plugin) serve(ctx context.Context) error {
	path := filepath.Join(p.Dir, ownSocket)
	_ = os.Remove(path) // Only an agent that was killed leaves it. If it stays, Listen says so.
	listener, err := net.Listen("unix", path)
	if err != nil {
		return err
	}
	device := &device{watches: make(chan context.Context)}
	server := grpc.NewServer()
	pluginapi.RegisterDevicePluginServer(server, device)
	go func() { _ = server.Serve(listener) }() // If it fails, so does the registration.
	defer func() {
		server.Stop()
		_ = listener.Close() // This removes the socket, even if Serve has yet to begin.
	}()

	connecting, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	err = p.register(connecting)
	if err != nil {
		return fmt.Errorf("register the device %s: %w", p.Resource, err)
	}
	select {
	case <-connecting.Done():
		return errors.New("the kubelet has not asked for the device " + string(p.Resource))
	case watch := <-device.watches:
		select {
		case <-watch.Done():
		case <-ctx.Done():
		}
		return nil
	}
}

func (p Plugin) register(ctx context.Context) error {
	address := "unix:" + filepath.Join(p.Dir, kubeletSocket)
	kubelet, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer func() { _ = kubelet.Close() }()
	request := &pluginapi.RegisterRequest{
		Version:      pluginapi.Version,
		Endpoint:     ownSocket,
		ResourceName: string(p.Resource),
	}
	_, err = pluginapi.NewRegistrationClient(kubelet).Register(ctx, request)
	return err
}

// device answers the kubelet. It has no Allocate, so a pod that asks for it fails.
type device struct {
	pluginapi.UnimplementedDevicePluginServer
	// watches hands over the kubelet's call, which ends with its connection.
	watches chan context.Context
}

func (*device) GetDevicePluginOptions(context.Context, *pluginapi.Empty) (*pluginapi.DevicePluginOptions, error) {
	return &pluginapi.DevicePluginOptions{}, nil
}

func (d *device) ListAndWatch(_ *pluginapi.Empty, stream pluginapi.DevicePlugin_ListAndWatchServer) error {
	watch := stream.Context()
	select {
	case d.watches <- watch:
	case <-watch.Done():
	}
	devices := []*pluginapi.Device{{ID: "agent", Health: pluginapi.Healthy}}
	err := stream.Send(&pluginapi.ListAndWatchResponse{Devices: devices})
	if err != nil {
		return err
	}
	<-watch.Done()
	return nil
}
