apiVersion: 1
datasources:
  - name: Gleaner
    uid: gleaner-influxdb
    type: influxdb
    access: proxy
    url: http://influxdb:8086
    isDefault: true
    jsonData: {dbName: gleaner, httpMode: GET, timeInterval: 10s}
