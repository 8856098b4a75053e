# The gateway, for CAMEO and CASP. Add it to other values with a second -f. The Secret `foldline-smtp` is yours to make.
# Route an Ingress with TLS to the Service RELEASE-foldline-gateway, since the form's URL holds its secret.
gateway:
  enabled: true
  mailDomains: [cameo3d.org, predictioncenter.org]  # check them against the reply addresses that you are given
  mailFrom: foldline@example.org
  smtp:
    host: smtp.example.org
    secret: foldline-smtp
  author: 0000-0000-0000
