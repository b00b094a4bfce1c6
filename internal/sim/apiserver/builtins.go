package apiserver

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/options"

	"github.com/ztpflow/ztpflow/internal/sim/kinds"
)

// builtin is a kind that kube-apiserver serves without a definition.
type builtin struct {
	kind         kinds.Kind
	object, list runtime.Object
	validName    validation.ValidateNameFunc
}

// builtins are grouped by API group. All but the first three are only stored: nothing runs, and no role is enforced.
var builtins = [][]builtin{
	{
		{kinds.Namespace, &corev1.Namespace{}, &corev1.NamespaceList{}, validation.ValidateNamespaceName},
		{kinds.ConfigMap, &corev1.ConfigMap{}, &corev1.ConfigMapList{}, validation.NameIsDNSSubdomain},
		{kinds.Secret, &corev1.Secret{}, &corev1.SecretList{}, validation.NameIsDNSSubdomain},
		{kinds.ServiceAccount, &corev1.ServiceAccount{}, &corev1.ServiceAccountList{}, validation.NameIsDNSSubdomain},
	},
	{
		{kinds.Deployment, &appsv1.Deployment{}, &appsv1.DeploymentList{}, validation.NameIsDNSSubdomain},
	},
	{
		{kinds.Role, &rbacv1.Role{}, &rbacv1.RoleList{}, validRoleName},
		{kinds.RoleBinding, &rbacv1.RoleBinding{}, &rbacv1.RoleBindingList{}, validRoleName},
		{kinds.ClusterRole, &rbacv1.ClusterRole{}, &rbacv1.ClusterRoleList{}, validRoleName},
		{kinds.ClusterRoleBinding, &rbacv1.ClusterRoleBinding{}, &rbacv1.ClusterRoleBindingList{}, validRoleName},
	},
}

// validRoleName allows what a DNS name does not, such as the colons of system:admin.
func validRoleName(name string, _ bool) []string { return content.IsPathSegmentName(name) }

// builtinScheme registers each type as its own internal version, since the real internal types cannot be imported.
func builtinScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	for _, group := range builtins {
		version := group[0].kind.Resource().GroupVersion()
		for _, b := range group {
			scheme.AddKnownTypes(version, b.object, b.list)
			scheme.AddKnownTypes(schema.GroupVersion{Group: version.Group, Version: runtime.APIVersionInternal}, b.object, b.list)
		}
		metav1.AddToGroupVersion(scheme, version)
		if err := scheme.SetVersionPriority(version); err != nil {
			return nil, err
		}
	}
	return scheme, nil
}

func installBuiltins(s *server.GenericAPIServer, scheme *runtime.Scheme, db database) error {
	for _, group := range builtins {
		info, err := groupInfo(group, scheme, db)
		if err != nil {
			return err
		}
		if group[0].kind.Group == "" {
			err = s.InstallLegacyAPIGroup(server.DefaultLegacyAPIPrefix, info)
		} else {
			err = s.InstallAPIGroup(info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func groupInfo(group []builtin, scheme *runtime.Scheme, db database) (*server.APIGroupInfo, error) {
	version := group[0].kind.Resource().GroupVersion()
	codecs := serializer.NewCodecFactory(scheme)
	etcd := etcdOptions(db, codecs.LegacyCodec(version))
	getter := etcd.CreateRESTOptionsGetter(&options.SimpleStorageFactory{StorageConfig: etcd.StorageConfig}, nil)

	resources := map[string]rest.Storage{}
	for _, b := range group {
		s, err := newStore(b, scheme, getter)
		if err != nil {
			return nil, err
		}
		resources[b.kind.Plural] = s
		if b.kind == kinds.Namespace {
			addNamespaceLifecycle(resources, s)
		}
	}
	info := server.NewDefaultAPIGroupInfo(version.Group, scheme, metav1.ParameterCodec, codecs)
	info.VersionedResourcesStorageMap[version.Version] = resources
	return &info, nil
}

type store struct {
	*registry.Store
	strategy strategy
}

func (s store) ShortNames() []string { return strings.Fields(s.strategy.kind.Short) }

func newStore(b builtin, scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (store, error) {
	resource := b.kind.Resource().GroupResource()
	rules := strategy{ObjectTyper: scheme, builtin: b}
	s := &registry.Store{
		NewFunc:                   b.object.DeepCopyObject,
		NewListFunc:               b.list.DeepCopyObject,
		DefaultQualifiedResource:  resource,
		SingularQualifiedResource: schema.GroupResource{Group: resource.Group, Resource: strings.ToLower(b.kind.Name)},
		CreateStrategy:            rules,
		UpdateStrategy:            rules,
		DeleteStrategy:            rules,
		TableConvertor:            rest.NewDefaultTableConvertor(resource),
	}
	return store{s, rules}, s.CompleteWithOptions(&generic.StoreOptions{RESTOptions: getter})
}
