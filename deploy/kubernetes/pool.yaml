# The secret has the credentials of a worker named `pool`, and the claim has data.toml and its files:
#   kubectl create secret generic trib-pool-tls --from-file=pool/
# It can be scaled while jobs run.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trib-pool
spec:
  replicas: 4
  selector:
    matchLabels: {app: trib-pool}
  template:
    metadata:
      labels: {app: trib-pool}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10000, fsGroup: 10000}
      containers:
        - name: worker
          image: tributary
          imagePullPolicy: IfNotPresent
          env:
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          command:
            - trib-worker
            - --server=trib-server:7470
            - --tls=/tls
            - --pool
            - --name=pool/$(POD)
            - --data=/data/data.toml
            - --threads=2
            - --log-format=json
          resources:
            requests: {cpu: "2"}
            limits: {memory: 8Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: data, mountPath: /data, readOnly: true}
            # A worker writes large tables there as it reads them.
            - {name: scratch, mountPath: /var/tmp}
      volumes:
        - name: scratch
          emptyDir: {}
        - name: tls
          secret: {secretName: trib-pool-tls, defaultMode: 0440}
        - name: data
          persistentVolumeClaim: {claimName: trib-data, readOnly: true}
