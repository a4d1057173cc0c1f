// A cluster of one real node: containerd, the kubelet, kube-proxy, the scheduler and the controllers.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

import { Kubernetes, kubernetesProgram } from "../support/kubernetes.js";
import { root } from "../support/world.js";

export const nodeAddress = "198.51.100.1";
export const podAddresses = "198.51.100.0/24";
const serviceAddresses = "203.0.113.0/24";
const socket = "/run/containerd/containerd.sock";
const containerdPrograms = path.join(root, ".tools/containerd/usr/bin");

export class Node extends Kubernetes {
  constructor(t) {
    assert.ok(process.env.BULKHEAD_OWN_MACHINE, "run this with ./dev cluster, which keeps it apart from this machine");
    super(t);
    this.env.PATH = `${containerdPrograms}:${root}/.tools/runc/bin:${this.env.PATH}:/usr/sbin:/sbin`;
  }

  async start() {
    await Promise.all([this.startApiServer(serviceAddresses), this.#startRuntime()]);
    const access = `--kubeconfig=${this.kubeconfig}`;
    const alone = [access, "--leader-elect=false", "--secure-port=0"];
    const controllers =
      "deployment,replicaset,endpointslice,disruption,nodelifecycle,garbagecollector,persistentvolume-binder";
    this.startDaemon(kubernetesProgram("kube-controller-manager"), [...alone, `--controllers=${controllers}`]);
    this.startDaemon(kubernetesProgram("kube-scheduler"), alone);
    this.#startKubelet(access);
    await this.until(async () => {
      const [node] = (await this.get("default", "nodes")).items;
      return node?.status.conditions.some(({ type, status }) => type === "Ready" && status === "True");
    });
    this.startDaemon(kubernetesProgram("kube-proxy"), [
      access,
      "--proxy-mode=nftables",
      // These two would change settings of the whole machine, or need CAP_SYS_RESOURCE.
      "--conntrack-max-per-core=0",
      "--oom-score-adj=0",
    ]);
  }

  async #startRuntime() {
    const network = `ip link add pods type bridge && ip address add ${nodeAddress}/24 dev pods && ip link set pods up &&
      ip route add ${serviceAddresses} dev pods`;
    await this.must("sh", ["-c", network]);
    const addresses = { type: "host-local", subnet: podAddresses, routes: [{ dst: serviceAddresses }] };
    const plugins = [{ type: "bridge", bridge: "pods", ipam: addresses }];
    this.write("cni/pods.conflist", JSON.stringify({ cniVersion: "1.0.0", name: "pods", plugins }));
    const configuration = `version = 3
      imports = []
      disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri"]
      [plugins."io.containerd.cri.v1.images".pinned_images]
      sandbox = "localhost/pause:1"
      [plugins."io.containerd.cri.v1.runtime"]
      restrict_oom_score_adj = true
      cni = { bin_dirs = ["/usr/lib/cni"], conf_dir = "${this.path("cni")}" }`;
    this.startDaemon("containerd", ["--config", this.write("containerd.toml", configuration)]);
    await this.until(() => fs.existsSync(socket));

    const pause = `umoci init --layout pause && umoci new --image pause:localhost/pause:1 &&
      umoci insert --image pause:localhost/pause:1 "$(realpath /usr/bin/catatonit)" /pause &&
      umoci config --image pause:localhost/pause:1 --config.user 65535:65535 --config.entrypoint /pause --config.entrypoint=-P &&
      tar -C pause -cf pause.tar .`;
    await this.must("sh", ["-c", pause]);
    await this.loadImage(path.join(this.project, "pause.tar"));
  }

  #startKubelet(access) {
    const configuration = {
      apiVersion: "kubelet.config.k8s.io/v1beta1",
      kind: "KubeletConfiguration",
      containerRuntimeEndpoint: `unix://${socket}`,
      authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
      authorization: { mode: "AlwaysAllow" },
      // It fails, and sets nothing, if a setting of the kernel is not as it wants.
      protectKernelDefaults: true,
      oomScoreAdj: 0,
      failSwapOn: false,
      resolvConf: "",
      clusterDNS: [nodeAddress], // Nothing answers there, and the tests use no names.
      volumePluginDir: this.path("volume-plugins"),
      evictionHard: { "memory.available": "1Mi" },
      imageGCHighThresholdPercent: 100,
    };
    const file = this.write("kubelet.json", JSON.stringify(configuration));
    this.startDaemon(kubernetesProgram("kubelet"), [access, `--config=${file}`, `--node-ip=${nodeAddress}`]);
  }

  ctr(...args) {
    return this.must("ctr", ["--address", socket, "--namespace", "k8s.io", ...args]);
  }

  loadImage(archive) {
    return this.ctr("images", "import", "--local", archive);
  }

  // The containers go first, since their mounts lie in folders that the world removes.
  async close() {
    this.daemons.get("kubelet")?.kill("SIGKILL");
    const tasks = this.daemons.has("containerd") ? await this.ctr("tasks", "list", "--quiet").catch(() => "") : "";
    if (tasks) await this.ctr("tasks", "delete", "--force", ...tasks.trim().split("\n")).catch(() => {});
    await super.close();
  }
}
