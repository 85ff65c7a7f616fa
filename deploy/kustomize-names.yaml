# The fields that must follow a namePrefix or a nameSuffix, which not every kustomize knows.
nameReference:
  - kind: ValidatingAdmissionPolicy
    fieldSpecs:
      - {kind: ValidatingAdmissionPolicyBinding, path: spec/policyName}
