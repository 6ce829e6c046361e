apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: sluice
spec:
  annotations:
    prometheus.kserve.io/path: /metrics
    prometheus.kserve.io/port: "8080"
  protocolVersions: [v1, v2]
  supportedModelFormats:
    - name: tensorflow
    - name: onnx
  containers:
    - name: kserve-container
      image: sluice  # as you pushed it to your registry
      args: [/mnt/models, --host=0.0.0.0, --port=8080]
      ports:
        - containerPort: 8080
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
      # Traffic keeps arriving for a moment after a pod is told to stop.
      lifecycle:
        preStop:
          exec:
            command: [sleep, "5"]
      resources:
        requests: {cpu: "2", memory: 2Gi}
        limits: {cpu: "2", memory: 2Gi}
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: speller
spec:
  predictor:
    minReplicas: 2
    model:
      runtime: sluice
      modelFormat: {name: tensorflow}
      protocolVersion: v2
      storageUri: pvc://models/repository  # holds speller/1/model.pb
