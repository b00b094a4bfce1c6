package visibility

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"

	"github.com/ztpflow/ztpflow/contract"
)

type fakeOperator struct {
	operatorservice.OperatorServiceClient
	have, added     AttributeSet
	listErr, addErr error
}

func (f *fakeOperator) ListSearchAttributes(context.Context, *operatorservice.ListSearchAttributesRequest, ...grpc.CallOption) (*operatorservice.ListSearchAttributesResponse, error) {
	return &operatorservice.ListSearchAttributesResponse{CustomAttributes: f.have}, f.listErr
}

func (f *fakeOperator) AddSearchAttributes(_ context.Context, r *operatorservice.AddSearchAttributesRequest, _ ...grpc.CallOption) (*operatorservice.AddSearchAttributesResponse, error) {
	f.added = r.GetSearchAttributes()
	return nil, f.addErr
}

type fakeTemporal struct {
	client.Client
	operator fakeOperator
	// unknownFor is how many queries fail before the attributes are known.
	unknownFor int
}

func (f *fakeTemporal) OperatorService() operatorservice.OperatorServiceClient { return &f.operator }

func (f *fakeTemporal) ListWorkflow(context.Context, *workflowservice.ListWorkflowExecutionsRequest) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	if f.unknownFor == 0 {
		return nil, nil
	}
	f.unknownFor--
	return nil, serviceerror.NewInvalidArgument("not a valid search attribute")
}

func allBut(name string) AttributeSet {
	set := Attributes(false)
	delete(set, name)
	return set
}

var errDenied = serviceerror.NewPermissionDenied("unauthorized", "")

func TestAddsWhatIsMissingAndWaitsUntilItWorks(t *testing.T) {
	fake := &fakeTemporal{operator: fakeOperator{have: allBut(contract.AttrStalled)}, unknownFor: 2}
	require.NoError(t, Attributes(false).Ensure(t.Context(), fake, "fleet"))
	require.Equal(t, AttributeSet{contract.AttrStalled: enums.INDEXED_VALUE_TYPE_BOOL}, fake.operator.added)
	require.Zero(t, fake.unknownFor)
}

func TestNeedsNoRightsWhenNothingIsMissing(t *testing.T) {
	require.NoError(t, Attributes(false).Ensure(t.Context(), &fakeTemporal{operator: fakeOperator{listErr: errDenied}}, "fleet"))
	require.NoError(t, Attributes(false).Ensure(t.Context(), &fakeTemporal{operator: fakeOperator{have: Attributes(false), addErr: errDenied}}, "fleet"))
}

func TestSaysHowToAddWhatItMayNot(t *testing.T) {
	const command = `temporal operator search-attribute create --namespace "fleet"`
	err := Attributes(false).Ensure(t.Context(), &fakeTemporal{operator: fakeOperator{have: allBut(contract.AttrStalled), addErr: errDenied}}, "fleet")
	require.ErrorContains(t, err, command+" --name ZtpStalled --type Bool")
	require.ErrorContains(t, err, `tcld namespace search-attributes add --namespace "fleet" --search-attribute ZtpStalled=Bool`)
	err = Attributes(false).Ensure(t.Context(), &fakeTemporal{operator: fakeOperator{listErr: errDenied}, unknownFor: 1}, "fleet")
	require.ErrorContains(t, err, command+" --name ZtpKind --type Keyword --name ZtpPhase")
}

func TestRefusesAnAttributeOfAnotherType(t *testing.T) {
	fake := &fakeTemporal{operator: fakeOperator{have: AttributeSet{contract.AttrPhase: enums.INDEXED_VALUE_TYPE_TEXT}}}
	require.ErrorContains(t, Attributes(false).Ensure(t.Context(), fake, "fleet"), "ZtpPhase is of type Text, and must be Keyword")
}
