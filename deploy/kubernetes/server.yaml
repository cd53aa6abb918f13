# The secret has the server's folder of credentials:
#   kubectl create secret generic trib-server-tls --from-file=hub/
# Apply it again to renew or revoke. The server reads it without a restart.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: trib-server
spec:
  serviceName: trib-server
  # Only one server can have the state.
  replicas: 1
  selector:
    matchLabels: {app: trib-server}
  template:
    metadata:
      labels: {app: trib-server}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10000, fsGroup: 10000}
      containers:
        - name: server
          image: tributary
          imagePullPolicy: IfNotPresent
          command:
            - trib-server
            - --listen=0.0.0.0:7470
            - --tls=/tls
            - --state=/state
            - --metrics=0.0.0.0:9470
            - --log-format=json
          ports:
            - {name: grpc, containerPort: 7470}
            - {name: metrics, containerPort: 9470}
          # The kubelet's gRPC probe has no certificate.
          readinessProbe:
            tcpSocket: {port: grpc}
          resources:
            requests: {cpu: "1"}
            limits: {memory: 8Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: state, mountPath: /state}
      volumes:
        - name: tls
          secret: {secretName: trib-server-tls, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
---
# For sites outside the cluster, make this a LoadBalancer that passes TCP through.
apiVersion: v1
kind: Service
metadata:
  name: trib-server
spec:
  selector: {app: trib-server}
  ports:
    - {name: grpc, port: 7470, targetPort: grpc}
